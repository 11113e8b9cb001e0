// The cameras' pictures, which the server paints. Playing waits for a late picture and never skips one.
const MOMENTS_AHEAD = 12;
const player = { pictures: new Map(), figures: [], run: null };

function picturesAt(moment) {
  const { episode } = state;
  const layers = drawnLayers().join();
  const pictures = episode.cameras.map(({ frames }, camera) => {
    const query = { camera, frame: frames[moment], layers };
    const key = JSON.stringify([episode.component, episode.episode, query]);
    if (!player.pictures.has(key)) {
      const asked = askAbout(episode, "picture", query);
      asked.catch(() => player.pictures.delete(key));
      player.pictures.set(key, asked);
    }
    return player.pictures.get(key);
  });
  for (const key of [...player.pictures.keys()].slice(0, -4 * MOMENTS_AHEAD * pictures.length)) {
    player.pictures.delete(key);
  }
  return Promise.all(pictures);
}

function present(pictures, moment) {
  const { cameras, times, knows_rate: knowsRate } = state.episode;
  const frames = cameras.map(({ frames }) => frames[moment]);
  player.figures.forEach(({ canvas, button, frame }, camera) => {
    const { width, height } = pictures[camera];
    withProperties(canvas, { width, height }).getContext("2d").drawImage(pictures[camera], 0, 0);
    button.ariaPressed = camera === state.camera;
    frame.textContent = `frame ${frames[camera]}`;
  });
  byId("clock").value = byId("moment").ariaValueText = clockText(frames[state.camera], knowsRate && times[moment]);
  moveCursor();
  updateSpace();
}

const showMoment = oneAtATime(async () => {
  const { episode, moment } = state;
  const pictures = await picturesAt(moment);
  if (episode === state.episode) present(pictures, moment);
});

function currentLink() {
  const { component, episode, cameras } = state.episode;
  const { name, frames } = cameras[state.camera];
  const place = { component, episode, camera: name, frame: frames[state.moment], layers: [...state.layers].join() };
  return `?${new URLSearchParams({ ...place, ...searched() })}`;
}

const writeLink = () => history.replaceState(null, "", currentLink());

function pause() {
  player.run = null;
  byId("play").textContent = "Play";
}

function goTo(moment) {
  pause();
  byId("moment").value = state.moment = moment;
  writeLink();
  return showMoment();
}

async function play() {
  const run = (player.run = {});
  const { times } = state.episode;
  const following = (moment, steps) => (moment + steps) % times.length;
  byId("play").textContent = "Pause";
  let due = performance.now();
  while (run === player.run) {
    const next = following(state.moment, 1);
    const coming = picturesAt(next);
    for (let ahead = 1; ahead < MOMENTS_AHEAD; ahead++) picturesAt(following(next, ahead)).catch(() => {});
    const pictures = await coming;
    due += next ? 1000 * (times[next] - times[next - 1]) : 500;
    const late = performance.now() - due > 100;
    if (late) due = performance.now();
    await Promise.all([sleep(due - performance.now()), new Promise(requestAnimationFrame)]);
    if (run !== player.run) return;
    byId("moment").value = state.moment = next;
    present(pictures, next);
    if (late) byId("clock").value += " · slowed";
  }
}

function cameraFigure({ name, size, colour, flags }, camera) {
  const [width, height] = size;
  const canvas = withProperties(el("canvas.frame"), { width, height, role: "img", ariaLabel: `Camera ${name}` });
  const [button, frame] = [el("button", swatches([[name, colour]])), el("span.note")];
  button.ariaLabel = `Choose the camera ${name}`;
  button.onclick = () => {
    state.camera = camera;
    drawChart();
    goTo(state.moment);
  };
  const warnings = Object.entries(flags).map(([score, value]) => el("b.bad", `⚑ ${scoreLine(score, value)}`));
  return { canvas, button, frame, figure: el("figure", canvas, el("figcaption", button, frame, warnings)) };
}

byId("play").onclick = () => (player.run ? goTo(state.moment) : play().catch((error) => (pause(), Promise.reject(error))));
byId("moment").oninput = () => goTo(byId("moment").valueAsNumber);
