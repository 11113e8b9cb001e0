// The title of the picture that the reader has chosen, which holds for every sample that has it.
let chosenView = "";

// Where the clipboard is refused, the command is shown in place of the button, to be copied by hand.
function copyButton(command, episode) {
  const button = withProperties(el("button.copy", "Copy command"), { ariaLabel: `Copy command to view ${episode}` });
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(command);
      button.textContent = "Copied";
    } catch {
      button.replaceWith(el("code.command", command));
    }
  };
  button.onblur = () => (button.textContent = "Copy command");
  return button;
}

function sampleFacts(sample) {
  const known = Object.entries(content.scores).filter(([name]) => (sample.quality[name] ?? null) !== null);
  const scores = known.map(([name, { title }]) => {
    const text = scoreText(name, sample.quality[name]);
    return [title, sample.flags.includes(name) ? el("b.bad", `⚑ ${text}`) : el("b", text)];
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
    copyButton(sample.command, sample.episode),
  );
}

function faultText({ fault, start }, frame) {
  const where = frame === start ? "in this, the worst frame" : "in this frame";
  return `${content.scores[fault.score].title} ${where}: ${frameScoreText(fault.score, fault.values[frame])}`;
}

function player(sample) {
  const { views, time, size } = sample;
  const last = sample.frame_index.length - 1;
  const image = withProperties(el("img"), { alt: `Camera ${sample.camera} of ${sample.episode}`, hidden: !views.length });
  const slider = withProperties(el("input"), { type: "range", max: last, value: sample.start, ariaLabel: "Frame" });
  const clock = withProperties(el("output"), { ariaLive: "off" });
  const [play, legend, verdict] = [el("button.play", "Play"), el(".legend"), el("p.verdict.bad")];
  const thumbnails = views.map(() => withProperties(el("img"), { alt: "" }));
  let view, timer;

  function draw() {
    const frame = slider.valueAsNumber;
    views.forEach(({ frames }, index) => (thumbnails[index].src = frames[frame]));
    if (view) image.src = view.frames[frame];
    clock.value = slider.ariaValueText = clockText(sample.frame_index[frame], time?.[frame]);
    if (sample.fault) verdict.textContent = faultText(sample, frame);
  }

  function setPlaying(playing) {
    const step = () => {
      slider.value = (slider.valueAsNumber + 1) % (last + 1);
      image.isConnected ? draw() : setPlaying(false);
    };
    const pause = time ? (1000 * (time[last] - time[0])) / last : 100;
    clearInterval(timer);
    timer = playing && setInterval(step, Math.min(Math.max(pause, 16), 1000));
    play.textContent = playing ? "Pause" : "Play";
  }

  play.onclick = () => setPlaying(!timer);
  slider.oninput = () => {
    setPlaying(false);
    draw();
  };
  const buttons = views.map(({ title }, index) => el("button", thumbnails[index], title));
  const showView = (index) => {
    view = views[index];
    legend.replaceChildren(...view.legends.map(legendRow));
    draw();
  };
  const remembered = views.findIndex(({ title }) => title === chosenView);
  chooseOne(buttons, showView, sample.fault ? 0 : Math.max(0, remembered));
  // Only now, so that passing through a sample that lacks the chosen picture does not forget it.
  buttons.forEach((button) => button.addEventListener("click", () => (chosenView = button.textContent)));
  draw();
  const skips = last + 1 < sample.frames && `Only ${last + 1} of this clip's ${sample.frames} frames are shown here.`;
  const remarks = [...movingBars(sample.objects, sample.frame_index), sample.fault && verdict, skips && note(`${skips} The viewer plays them all.`)];
  image.style.setProperty("--aspect", size[0] / size[1]);
  return el(
    ".player.card",
    el("", el(".screen", image), el(".transport", play, slider, clock), remarks, legend),
    el("", el(".layers", buttons), sampleFacts(sample)),
  );
}
