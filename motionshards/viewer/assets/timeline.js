// The chart of one score. `scores[name].values[camera][moment]` is a frame's value, or null.
const timeline = { scores: {}, objects: [] };

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// A value without a known neighbour is a dot.
function cameraLines(values, colour, height) {
  const isKnown = (moment) => (values[moment] ?? null) !== null;
  const [steps, dots] = [[], []];
  values.forEach((value, moment) => {
    if (!isKnown(moment)) return;
    const path = isKnown(moment - 1) || isKnown(moment + 1) ? steps : dots;
    path.push(`${isKnown(moment - 1) ? "L" : "M"}${moment} ${height(value)}h0`);
  });
  const stroke = cssColour(colour);
  return [svg("path", { d: steps.join(""), stroke }), svg("path", { class: "dots", d: dots.join(""), stroke })];
}

function drawChart() {
  const { cameras, times } = state.episode;
  const score = byId("score").value;
  byId("objects").replaceChildren(...movingBars(timeline.objects[state.camera] ?? [], cameras[state.camera].frames));
  byId("worst").disabled = !score;
  byId("meaning").textContent = score ? content.scores[score].meaning : "";
  if (!score) return [byId("chart"), byId("values")].forEach((element) => element.replaceChildren());
  const { values } = timeline.scores[score];
  const { title, unit } = content.scores[score];
  const limit = unit === "frames" ? null : cameras[state.camera].limits[score];
  const largest = values.flat().reduce((most, value) => Math.max(most, value), limit ?? 1e-3);
  const top = ["share", "frames"].includes(unit) ? 1 : 1.1 * largest;
  const height = (value) => (98 - (96 * value) / top).toFixed(2);
  const last = Math.max(times.length - 1, 1);
  const label = `${title} of each camera through the episode`;
  const chart = svg(
    "svg",
    { viewBox: `0 0 ${last} 100`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("path", { class: "limit", d: limit ? `M0 ${height(limit)}H${last}` : "" }),
    ...cameras.flatMap(({ colour }, camera) => cameraLines(values[camera], colour, height)),
    svg("path", { class: "cursor" }),
  );
  chart.onclick = ({ clientX }) => {
    const { left, width } = chart.getBoundingClientRect();
    goTo(Math.min(times.length - 1, Math.max(0, Math.round((last * (clientX - left)) / width))));
  };
  const axis = (...texts) => el(".axis", texts.map((text) => el("span", text)));
  const dashed = limit ? `dashed: the limit, ${scoreText(score, limit)}` : "";
  const { frames } = cameras[state.camera];
  const ends = [frames[0], frames.at(-1)].map((frame) => `frame ${frame}`);
  byId("chart").replaceChildren(axis(`0 to ${scoreText(score, top)}`, dashed), chart, axis(...ends));
  moveCursor();
}

function moveCursor() {
  const score = byId("score").value;
  if (!score) return;
  byId("chart").querySelector(".cursor").setAttribute("d", `M${state.moment} 0V100`);
  const values = state.episode.cameras.map(({ name, colour }, camera) => [
    `${name}: ${frameScoreText(score, timeline.scores[score].values[camera][state.moment])}`,
    colour,
  ]);
  byId("values").replaceChildren(...swatches(values));
}

function showScores({ scores, weakest, objects }) {
  withProperties(timeline, { scores, objects });
  byId("score").replaceChildren(...Object.keys(scores).map((name) => option(name, content.scores[name].title)));
  byId("score").value = weakest;
  drawChart();
}

async function fillTimeline(episode) {
  byId("scoring").textContent = "Reading the scores…";
  const reply = await askAbout(episode, "scores");
  if (episode !== state.episode) return;
  showScores(reply);
  byId("scoring").textContent = reply.weakest ? "" : "This episode has no scores for single frames.";
}

byId("score").onchange = drawChart;

byId("worst").onclick = () => {
  const score = byId("score").value;
  const { camera, moment } = timeline.scores[score].worst;
  const error = state.episode.layers.find((name) => content.layers[name].score === score);
  chooseLayer("error", error);
  state.camera = camera;
  showLayers();
  drawChart();
  scrollTo(0, 0);
  goTo(moment);
};
