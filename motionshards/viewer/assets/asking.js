const byId = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
const option = (value, text) => withProperties(el("option", text), { value });

// What is shown. `episode` is the server's description of it, and `camera` the number of the chosen camera.
const state = { episode: null, moment: 0, camera: 0, layers: new Set(content.default_layers) };
const drawnLayers = () => state.episode.layers.filter((name) => state.layers.has(name)).join(",");

async function ask(path, query, method = "GET") {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  const reply = await fetch(`/${path}?${new URLSearchParams(given)}`, { method }).catch(() => {
    throw new Error("The viewer does not answer. If it was stopped, start it again; if not, see its terminal.");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return path === "picture" ? createImageBitmap(await reply.blob()) : reply.json();
}

const askAbout = ({ component, episode }, path, query, method) => ask(path, { component, episode, ...query }, method);

function showProblem(text) {
  withProperties(byId("problem"), { textContent: text, hidden: !text });
}

window.addEventListener("unhandledrejection", (event) => showProblem(event.reason.message));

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
