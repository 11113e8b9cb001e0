const LAYERS = {
  rgb: ["Image", ""],
  flow: ["Flow", "Hue is direction, white is still, dim is not valid."],
  depth: ["Depth", "Along the optical axis. Grey is unknown."],
  scene_flow: ["Scene flow", "Length of the 3D motion. Grey is unknown."],
};
const TRAIL_FRAMES = 10;
const POINT_SCALE = 10000;

const picture = (src, selector = "img") => withProperties(el(selector), { src, alt: "" });

function layerLegend(sample, name) {
  const { key, low, high, unit } = sample.layers[name] ?? {};
  if (!key) return el("span", `${sample.size.join(" × ")} px`);
  const scale =
    name === "flow"
      ? [picture(key, "img.wheel"), `0 to ${rounded(high)} ${unit}`]
      : [rounded(low), picture(key, "img.strip"), `${rounded(high)} ${unit}`];
  const motion = `The camera's own motion is ${sample.ego_motion_removed ? "removed" : "included"}.`;
  return el("span", scale, el("span.note", LAYERS[name][1], name === "scene_flow" && ` ${motion}`));
}

function drawMarks(canvas, sample, frame, on) {
  const pen = canvas.getContext("2d");
  const at = ([x, y]) => [(x * canvas.width) / POINT_SCALE, (y * canvas.height) / POINT_SCALE];
  const line = (from, to, colour, width) => {
    withProperties(pen, { strokeStyle: colour, lineWidth: width, lineCap: "round" }).beginPath();
    pen.moveTo(...at(from));
    pen.lineTo(...at(to));
    pen.stroke();
  };
  const dot = (point, radius, fill, edge, width) => {
    withProperties(pen, { fillStyle: fill, strokeStyle: edge, lineWidth: width }).beginPath();
    pen.arc(...at(point), radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  };
  pen.clearRect(0, 0, canvas.width, canvas.height);
  for (const track of on.tracks ? sample.tracks : []) {
    if (!track[frame]) continue;
    const hue = (280 * track.find(Boolean)[1]) / POINT_SCALE;
    for (let t = frame; on.trails && t > frame - TRAIL_FRAMES && track[t - 1]; t--) {
      line(track[t], track[t - 1], `hsl(${hue} 100% 62% / ${1 - (frame - t) / TRAIL_FRAMES})`, 3);
    }
    dot(track[frame], 4.5, `hsl(${hue} 100% 62%)`, "#000a", 1.5);
  }
  (on.keypoints ? sample.keypoints : []).forEach((joint, index) => {
    const tracked = sample.keypoint_tracks?.[index]?.[frame];
    if (!joint[frame]) return;
    if (tracked) line(joint[frame], tracked, "#ff4fa3", 2.5);
    dot(joint[frame], 9, "#0005", "#fff", 3);
    if (tracked) dot(tracked, 4.5, "#ff4fa3", "#000a", 1.5);
  });
}

function markLegends(sample) {
  const mark = (kind, text) => el("span", el(`i.${kind}`), text);
  const count = sample.tracks?.length;
  return {
    ...(count && {
      tracks: mark("track", `${number(count)} of ${counted(sample.track_count, "track")}, coloured by starting height`),
      trails: mark("trail", `the last ${TRAIL_FRAMES} frames shown`),
    }),
    ...(sample.keypoints && {
      keypoints: el("span", mark("joint", "projected joint"), sample.keypoint_tracks && mark("tracked", "its track")),
    }),
  };
}

function sampleFacts(sample) {
  const scores = Object.entries(content.meanings).map(([name, [title]]) => {
    const text = scoreText(name, sample.quality[name]);
    if (sample.flags.includes(name)) return [title, el("b.bad", `⚑ ${text}`)];
    return [title, el(text === "unknown" ? "span.note" : "b", text)];
  });
  return el(
    ".facts",
    el("h3", sample.episode),
    note(`${sample.component} · ${sample.split} · camera ${sample.camera} · ${counted(sample.frames, "frame")}`),
    sample.language && el("blockquote", sample.language),
    pairs(scores),
    el("code.note", sample.key),
  );
}

function player(sample) {
  const [width, height] = sample.size;
  const names = Object.keys(sample.layers);
  const last = sample.time.length - 1;
  const scale = 1280 / Math.max(width, height);
  const image = withProperties(el("img"), { alt: "", hidden: !names.length });
  const canvas = withProperties(el("canvas"), { width: Math.ceil(width * scale), height: Math.ceil(height * scale) });
  const slider = withProperties(el("input"), { type: "range", max: last, value: last >> 1, ariaLabel: "Frame" });
  const [play, clock, legend] = [el("button.play", "Play"), el("output"), el(".legend")];
  const thumbnails = names.map(() => withProperties(el("img"), { alt: "" }));
  const marks = markLegends(sample);
  const on = Object.fromEntries(Object.keys(marks).map((name) => [name, true]));
  let layer, timer;

  function draw() {
    const frame = slider.valueAsNumber;
    names.forEach((name, index) => (thumbnails[index].src = sample.layers[name].frames[frame]));
    if (layer) image.src = sample.layers[layer].frames[frame];
    clock.value = `frame ${sample.frame_index[frame]} · ${sample.time[frame].toFixed(2)} s`;
    drawMarks(canvas, sample, frame, on);
  }

  function setPlaying(playing) {
    const step = () => {
      slider.value = (slider.valueAsNumber + 1) % (last + 1);
      canvas.isConnected ? draw() : setPlaying(false);
    };
    const pause = (1000 * (sample.time[last] - sample.time[0])) / last;
    clearInterval(timer);
    timer = playing && setInterval(step, Math.min(Math.max(pause, 60), 500));
    play.textContent = playing ? "Pause" : "Play";
  }

  play.onclick = () => setPlaying(!timer);
  slider.oninput = () => {
    setPlaying(false);
    draw();
  };
  const switches = Object.entries(marks).map(([name, key]) => {
    const box = withProperties(el("input"), { type: "checkbox", name, checked: true });
    box.onchange = () => {
      on[name] = box.checked;
      draw();
    };
    return el("label", box, el("b", name), key);
  });
  const buttons = names.map((name, index) =>
    withProperties(el("button", thumbnails[index], LAYERS[name][0]), { name }),
  );
  legend.append(layerLegend(sample));
  chooseOne(buttons, (index) => {
    layer = names[index];
    legend.replaceChildren(layerLegend(sample, layer));
    draw();
  });
  draw();
  const screen = el(".screen", el("", image, canvas));
  screen.style.setProperty("--aspect", width / height);
  return el(
    ".player.card",
    el("", screen, el(".transport", play, slider, clock), legend, el(".switches", switches)),
    el("", el(".layers", buttons), sampleFacts(sample)),
  );
}
