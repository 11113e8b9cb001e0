const byId = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
const option = (value, text) => withProperties(el("option", text), { value });

// What is shown. `episode` is the server's description of it, and `camera` the number of the chosen camera.
const state = { episode: null, moment: 0, camera: 0, layers: new Set(content.default_layers) };
// An error is drawn in place of the tracks, which come back when it goes.
function drawnLayers() {
  const drawn = state.episode.layers.filter((name) => state.layers.has(name));
  const hasError = drawn.some((name) => content.layers[name].kind === "error");
  return drawn.filter((name) => !hasError || content.layers[name].kind !== "tracks");
}

// An error names its `path`, so that its banner can go when that request next succeeds.
async function ask(path, query, method = "GET") {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  const failure = (text) => withProperties(new Error(text), { path });
  const reply = await fetch(`${path}?${new URLSearchParams(given)}`, { method }).catch(() => {
    throw failure("The viewer does not answer. If it was stopped, start it again; if not, see its terminal.");
  });
  if (!reply.ok) throw failure(await reply.text());
  if (byId("problem").path === path) showProblem({});
  return path === "picture" ? createImageBitmap(await reply.blob()) : reply.json();
}

const askAbout = ({ component, episode }, path, query, method) => ask(path, { component, episode, ...query }, method);

function showProblem({ message, path }) {
  withProperties(byId("problem"), { path, hidden: !message });
  byId("problem-text").textContent = message;
}

window.addEventListener("unhandledrejection", (event) => {
  showProblem(event.reason);
  if (event.reason.path) event.preventDefault(); // Any other error is a fault of this page, and is logged too.
});

// Runs `work` once at a time. Calls that come meanwhile lead to one more run, which sees the state as it then is.
function oneAtATime(work) {
  let [running, again] = [null, false];
  const run = async () => {
    try {
      while (again) {
        again = false;
        await work();
      }
    } finally {
      running = null;
    }
  };
  return () => {
    again = true;
    return (running ??= run());
  };
}
