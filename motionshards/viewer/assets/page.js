const LAYER_MENUS = { picture: "Picture", tracks: "Tracks", error: "Error" };

function chooseLayer(kind, name) {
  for (const each of state.layers) if (content.layers[each].kind === kind) state.layers.delete(each);
  if (name) state.layers.add(name);
}

const showLegends = oneAtATime(async () => {
  const legends = await askAbout(state.episode, "legends", { layers: drawnLayers().join() });
  byId("legends").replaceChildren(...legends.map(legendRow));
});

// Makes the controls and the legends agree with `state.layers`.
function showLayers() {
  for (const control of byId("layers").querySelectorAll("input, select")) {
    if (control.type === "checkbox") control.checked = state.layers.has(control.name);
    else control.selectedIndex = Math.max(0, [...control.options].findIndex(({ value }) => drawnLayers().includes(value)));
  }
  showLegends();
}

function layerControls({ layers }) {
  const changed = () => {
    showLayers();
    writeLink();
    if (!player.run) showMoment();
  };
  const ofKind = (kind) => layers.filter((name) => name !== "rgb" && content.layers[name].kind === kind);
  const menus = Object.entries(LAYER_MENUS).map(([kind, title]) => {
    const nothing = option("", kind === "picture" && layers.includes("rgb") ? content.layers.rgb.title : "None");
    const select = el("select", nothing, ofKind(kind).map((name) => option(name, content.layers[name].title)));
    select.name = kind;
    select.onchange = () => {
      if (kind === "tracks") chooseLayer("error", "");
      chooseLayer(kind, select.value);
      changed();
    };
    return select.length > 1 && el("label", `${title} `, select);
  });
  const boxes = ofKind("mark").map((name) => {
    const box = withProperties(el("input"), { type: "checkbox", name });
    box.onchange = () => {
      box.checked ? state.layers.add(name) : state.layers.delete(name);
      changed();
    };
    return el("label", box, ` ${content.layers[name].title}`);
  });
  return [...menus, ...boxes].filter(Boolean);
}

function showMark() {
  const isBad = state.episode.is_bad;
  withProperties(byId("mark"), { ariaPressed: isBad, disabled: false });
  byId("marked").textContent = isBad ? `Listed in ${content.bad_list}` : "";
}

byId("mark").onclick = async () => {
  const { episode } = state;
  const bad = !episode.is_bad;
  await askAbout(episode, "mark", { bad: Number(bad) }, "POST");
  episode.is_bad = bad;
  showMark();
  listEpisodes();
};

function readLayers(text) {
  state.layers.clear();
  for (const name of text.split(",").filter((each) => Object.hasOwn(content.layers, each))) {
    const { kind } = content.layers[name];
    kind === "mark" ? state.layers.add(name) : chooseLayer(kind, name);
  }
}

// Shows what the page's address names. The rest waits for the first picture, so that it comes soon.
const openLink = oneAtATime(async () => {
  pause();
  const search = location.search;
  const link = Object.fromEntries(new URLSearchParams(search));
  const episode = await askAbout(link, "episode").catch(showProblem);
  if (search !== location.search) return void openLink();
  if (!state.episode && !episode) document.querySelector("h1").textContent = "Choose an episode";
  if (!episode) return;
  for (const part of document.querySelectorAll("main > .card, .lower, .transport")) part.hidden = false;
  const named = episode.cameras.findIndex(({ name }) => name === link.camera);
  const flagged = episode.cameras.findIndex(({ flags }) => Object.keys(flags).length > 0);
  showProblem({ message: link.camera && named < 0 ? `This episode has no camera ${link.camera}.` : "" });
  withProperties(state, { episode, moment: 0, camera: named < 0 ? Math.max(flagged, 0) : named });
  withProperties(space, { anchor: null, parts: [] });
  if ("layers" in link) readLayers(link.layers);
  else chooseLayer("error", "");
  document.title = `${episode.episode} · motionshards viewer`;
  document.querySelector("h1").textContent = episode.episode;
  const duration = episode.knows_rate ? `${rounded(episode.times.at(-1) - episode.times[0])} s` : "at an unknown rate";
  const length = `${counted(episode.times.length, "frame")}, ${duration}`;
  byId("about").textContent = [episode.component, episode.split, length].join(" · ");
  withProperties(byId("task"), { textContent: episode.language ?? "", hidden: !episode.language });
  player.figures = episode.cameras.map(cameraFigure);
  byId("cameras").replaceChildren(...player.figures.map(({ figure }) => figure));
  byId("layers").replaceChildren(...layerControls(episode));
  byId("moment").max = episode.times.length - 1;
  showMark();
  showLayers();
  showScores({ scores: {}, objects: [] });
  markCurrentEpisode();
  const moment = episode.cameras[state.camera].frames.findIndex((frame) => frame >= (Number(link.frame) || 0));
  await goTo(moment < 0 ? episode.times.length - 1 : moment);
  centreSpace();
  fillTimeline(episode);
});

byId("dataset").after(...content.partial.slice(0, 3).map((text) => el("p.note.bad", text)));
byId("dataset").textContent = content.name;
window.onpopstate = openLink;
byId("retry").onclick = () => openLink().finally(listEpisodes);

// Browsers limit how often an address may change, so it does not follow a playing episode. A reload still keeps its frame.
window.onpagehide = () => state.episode && sessionStorage.setItem(location.pathname, currentLink());
if (performance.getEntriesByType("navigation")[0].type === "reload") {
  history.replaceState(null, "", sessionStorage.getItem(location.pathname));
}
sessionStorage.removeItem(location.pathname);

const firstLink = new URLSearchParams(location.search);
for (const name of ["words", "marks"]) byId(name).value = firstLink.get(name) ?? "";
finder.sort = firstLink.get("sort") ?? "";
openLink().finally(listEpisodes);
