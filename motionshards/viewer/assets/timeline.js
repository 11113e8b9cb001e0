// The chart of one score. `rows[moment][camera]` holds a frame's scores, and fills as the server works them out.
const timeline = { rows: [], chosen: null };
const isShare = (score) => content.meanings[score][1] === "share";

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// The frame with the largest error or the smallest share. Cameras that the score flags come before the others.
function worstFrame(score) {
  const flagged = state.episode.cameras.some(({ flags }) => score in flags);
  let worst = null;
  timeline.rows.forEach((cameras, moment) =>
    cameras.forEach((scores, camera) => {
      const { flags, limits } = state.episode.cameras[camera];
      if (!(score in scores) || (flagged && !(score in flags))) return;
      const badness = isShare(score) ? 1 - scores[score] : scores[score] / (limits[score] ?? 1);
      if (!worst || badness > worst.badness) worst = { moment, camera, badness };
    }),
  );
  return worst;
}

function weakestScore(known) {
  const { cameras } = state.episode;
  const weight = (score) => {
    const stored = Math.max(...cameras.map(({ flags, limits }) => (flags[score] ?? 0) / (limits[score] ?? 1)));
    return stored ? 1e6 * stored : score in cameras[0].limits ? (worstFrame(score)?.badness ?? 0) : -1;
  };
  return [...known].sort((a, b) => weight(b) - weight(a))[0];
}

function drawChart() {
  const { cameras, times } = state.episode;
  const all = timeline.rows.flat();
  const known = Object.keys(content.meanings).filter((score) => all.some((scores) => score in scores));
  const select = byId("score");
  if (known.join() !== [...select.options].map(({ value }) => value).join()) {
    select.replaceChildren(...known.map((score) => option(score, content.meanings[score][0])));
  }
  const score = (select.value = known.includes(timeline.chosen) ? timeline.chosen : (weakestScore(known) ?? ""));
  byId("worst").disabled = !score || timeline.rows.length < times.length;
  byId("meaning").textContent = score ? content.meanings[score][2] : "";
  if (!score) return [byId("chart"), byId("values")].forEach((element) => element.replaceChildren());
  const limit = cameras[state.camera].limits[score];
  const largest = all.reduce((most, scores) => Math.max(most, scores[score] ?? 0), limit ?? 1e-3);
  const top = isShare(score) ? 1 : 1.1 * largest;
  const height = (value) => (98 - (96 * value) / top).toFixed(2);
  const lines = cameras.map(({ colour }, camera) => {
    const steps = timeline.rows.map((row, moment) => {
      if (!(score in row[camera])) return "";
      const joined = moment > 0 && score in timeline.rows[moment - 1][camera];
      return `${joined ? "L" : "M"}${moment} ${height(row[camera][score])}h0`;
    });
    return svg("path", { d: steps.join(""), stroke: cssColour(colour) });
  });
  const last = Math.max(times.length - 1, 1);
  const label = `${content.meanings[score][0]} of each camera through the episode`;
  const chart = svg(
    "svg",
    { viewBox: `0 0 ${last} 100`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    ...(limit ? [svg("path", { class: "limit", d: `M0 ${height(limit)}H${last}` })] : []),
    ...lines,
    svg("path", { class: "cursor" }),
  );
  chart.onclick = ({ clientX }) => {
    const { left, width } = chart.getBoundingClientRect();
    goTo(Math.min(times.length - 1, Math.max(0, Math.round((last * (clientX - left)) / width))));
  };
  const axis = (...texts) => el(".axis", texts.map((text) => el("span", text)));
  const dashed = limit ? `dashed: the limit, ${scoreText(score, limit)}` : "";
  const ends = [times[0], times.at(-1)].map((time) => `${time.toFixed(1)} s`);
  byId("chart").replaceChildren(axis(`0 to ${scoreText(score, top)}`, dashed), chart, axis(...ends));
  moveCursor();
}

function moveCursor() {
  const score = byId("score").value;
  if (!score) return;
  byId("chart").querySelector(".cursor").setAttribute("d", `M${state.moment} 0V100`);
  const values = state.episode.cameras.map(({ name, colour }, camera) => [
    `${name}: ${scoreText(score, timeline.rows[state.moment]?.[camera][score])}`,
    colour,
  ]);
  byId("values").replaceChildren(...swatches(values));
}

async function fillTimeline(episode) {
  const rows = timeline.rows;
  while (rows === timeline.rows && rows.length < episode.times.length) {
    byId("scoring").textContent = `Scoring the frames: ${Math.floor((100 * rows.length) / episode.times.length)}%`;
    rows.push(...(await askAbout(episode, "scores", { start: rows.length })));
    if (rows === timeline.rows) drawChart();
  }
  if (rows !== timeline.rows) return;
  byId("scoring").textContent = byId("score").value ? "" : "The stored fields give no score for single frames.";
}

byId("score").onchange = () => {
  timeline.chosen = byId("score").value;
  drawChart();
};

byId("worst").onclick = () => {
  const score = byId("score").value;
  const worst = worstFrame(score);
  if (!worst) return showProblem("The stored fields of the flagged camera do not give this score for single frames.");
  const error = state.episode.layers.find((name) => content.layers[name].score === score);
  if (error) {
    chooseLayer("tracks", "");
    chooseLayer("error", error);
  }
  state.camera = worst.camera;
  showLayers();
  goTo(worst.moment);
};
