const LAYERS = {
  rgb: ["Image", ""],
  masks: ["Masks", ""],
  flow: ["Flow", "Hue is direction, white is still, dim is not valid."],
  depth: ["Depth", "Along the optical axis. Grey is unknown."],
  scene_flow: ["Scene flow", "Length of the 3D motion. Grey is unknown."],
};
const TRAIL_FRAMES = 10;
const POINT_SCALE = 10000;

// What the reader has chosen, which holds for every sample.
const chosen = { layer: "rgb", on: { error: true, tracks: true, trails: true, keypoints: true } };

function layerLegend(sample, name) {
  const layer = sample.layers[name];
  if (name === "masks") return el("span", sample.objects.length ? swatches(sample.objects) : "No object was found.");
  if (!layer?.key) return el("span", `${sample.size.join(" × ")} px`);
  const motion = `The camera's own motion is ${sample.ego_motion_removed ? "removed" : "included"}.`;
  const explanation = el("span.note", LAYERS[name][1], name === "scene_flow" && ` ${motion}`);
  return el("span", scaleKey(layer, name === "flow"), explanation);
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
  const error = on.error && sample.error?.frames[frame];
  pen.globalAlpha = error ? 0.2 : 1;
  (on.tracks ? (sample.tracks ?? []) : []).forEach((track, index) => {
    if (!track[frame]) return;
    const role = sample.roles?.[index] ?? content.roles.length - 1;
    const rgb = content.roles[role][1];
    for (let t = frame; on.trails && t > frame - TRAIL_FRAMES && track[t - 1]; t--) {
      line(track[t], track[t - 1], cssColour(rgb, 1 - (frame - t) / TRAIL_FRAMES), role ? 3 : 2);
    }
    dot(track[frame], role ? 4.5 : 3.5, cssColour(rgb), "#000a", 1.5);
  });
  (on.keypoints ? (sample.keypoints ?? []) : []).forEach((joint, index) => {
    const tracked = sample.keypoint_tracks?.[index]?.[frame];
    if (!joint[frame]) return;
    if (tracked) line(joint[frame], tracked, "#ff4fa3", 2.5);
    dot(joint[frame], 9, "#0005", "#fff", 3);
    if (tracked) dot(tracked, 4.5, "#ff4fa3", "#000a", 1.5);
  });
  pen.globalAlpha = 1;
  for (const [level, x, y, ...expected] of error ? error.points : []) {
    const colour = cssColour(sample.error.swatches[level][1]);
    if (expected.length) {
      line(expected, [x, y], colour, 3);
      dot(expected, 8, "#0000", "#fff", 2);
    }
    dot([x, y], expected.length ? 5.5 : 9, colour, "#000a", 1.5);
  }
}

function markLegends(sample) {
  const mark = (kind, text) => el("span", el(`i.${kind}`), text);
  const count = sample.tracks?.length;
  const share = count && `${number(count)} of ${counted(sample.track_count, "track")}`;
  return {
    ...(sample.error && { error: el("span", swatches(sample.error.swatches), el("span", sample.error.explanation)) }),
    ...(count && {
      tracks: el("span", swatches(sample.roles ? content.roles : []), share),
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
    note("To see the whole episode, in 2D and 3D:"),
    el("code.command", sample.command),
  );
}

function errorText({ error, start }, frame) {
  const now = error.frames[frame];
  const against = now?.against ? ` against ${now.against}` : "";
  const where = frame === start ? "in this, the worst frame" : "in this frame";
  return `${content.meanings[error.score][0]} ${where}: ${scoreText(error.score, now?.value)}${against}`;
}

function player(sample) {
  const [width, height] = sample.size;
  const names = Object.keys(sample.layers);
  const last = sample.time.length - 1;
  const scale = 1280 / Math.max(width, height);
  const image = withProperties(el("img"), { alt: "", hidden: !names.length });
  const canvas = withProperties(el("canvas"), { width: Math.ceil(width * scale), height: Math.ceil(height * scale) });
  const slider = withProperties(el("input"), { type: "range", max: last, value: sample.start, ariaLabel: "Frame" });
  const [play, clock, legend] = [el("button.play", "Play"), el("output"), el(".legend")];
  const thumbnails = names.map(() => withProperties(el("img"), { alt: "" }));
  const marks = markLegends(sample);
  const verdict = el("p.verdict.bad");
  let layer, timer;

  function draw() {
    const frame = slider.valueAsNumber;
    names.forEach((name, index) => (thumbnails[index].src = sample.layers[name].frames[frame]));
    if (layer) image.src = sample.layers[layer].frames[frame];
    clock.value = `frame ${sample.frame_index[frame]} · ${sample.time[frame].toFixed(2)} s`;
    slider.ariaValueText = clock.value;
    if (sample.error) verdict.textContent = errorText(sample, frame);
    drawMarks(canvas, sample, frame, chosen.on);
  }

  function setPlaying(playing) {
    const step = () => {
      slider.value = (slider.valueAsNumber + 1) % (last + 1);
      canvas.isConnected ? draw() : setPlaying(false);
    };
    const pause = (1000 * (sample.time[last] - sample.time[0])) / last;
    clearInterval(timer);
    timer = playing && setInterval(step, Math.min(Math.max(pause, 16), 1000));
    play.textContent = playing ? "Pause" : "Play";
  }

  play.onclick = () => setPlaying(!timer);
  slider.oninput = () => {
    setPlaying(false);
    draw();
  };
  const switches = Object.entries(marks).map(([name, key]) => {
    const box = withProperties(el("input"), { type: "checkbox", name, checked: chosen.on[name] });
    box.onchange = () => {
      chosen.on[name] = box.checked;
      draw();
    };
    return el("label", box, el("b", name), key);
  });
  const buttons = names.map((name, index) =>
    withProperties(el("button", thumbnails[index], LAYERS[name][0]), { name }),
  );
  legend.append(layerLegend(sample));
  const showLayer = (index) => {
    layer = names[index];
    legend.replaceChildren(layerLegend(sample, layer));
    draw();
  };
  chooseOne(buttons, showLayer, Math.max(0, names.indexOf(chosen.layer)));
  // Only now, so that passing through a sample that lacks the chosen layer does not forget it.
  buttons.forEach((button) => button.addEventListener("click", () => (chosen.layer = button.name)));
  draw();
  clock.ariaLive = "off";
  withProperties(canvas, { role: "img", ariaLabel: `Camera ${sample.camera} of ${sample.episode}, with its labels` });
  const skips = last + 1 < sample.frames && `Only ${last + 1} of this clip's ${sample.frames} frames are shown here.`;
  const remarks = [sample.error && verdict, skips && note(`${skips} The viewer plays them all.`)];
  const screen = el(".screen", el("", image, canvas));
  screen.style.setProperty("--aspect", width / height);
  return el(
    ".player.card",
    el("", screen, el(".transport", play, slider, clock), remarks, legend, el(".switches", switches)),
    el("", el(".layers", buttons), sampleFacts(sample)),
  );
}
