// The 3D view is viser's page, in a frame. The server fills it with the moment that this page shows.
const space = { turns: 0, aimAnew: true, ready: false };

const updateSpace = oneAtATime(async () => {
  const { episode, camera, moment } = state;
  const possible = episode.cameras[camera].has_3d;
  byId("space").hidden = byId("space-controls").hidden = !possible;
  if (!possible) byId("space-notes").textContent = "This camera has no poses, depth or 3D tracks.";
  if (!possible || !space.ready) return;
  const query = { camera, moment, layers: drawnLayers(), by_camera: Number(byId("by-camera").checked) };
  const turns = space.aimAnew ? space.turns : null;
  space.aimAnew = false;
  const { port, cameras, notes } = await askAbout(episode, "scene", { ...query, turns }, "POST");
  if (!byId("space").firstChild) {
    const title = "3D view of the cameras, point clouds and tracks";
    byId("space").append(withProperties(el("iframe"), { title, src: `http://127.0.0.1:${port}/?darkMode` }));
  }
  const named = swatches(cameras.map((each) => [`${episode.cameras[each].name}\u2002`, episode.cameras[each].colour]));
  byId("space-notes").replaceChildren(...named, ["Drag to turn, and scroll to zoom.", ...notes].join(" "));
});

function aimSpace(turns) {
  withProperties(space, { turns, aimAnew: true });
  updateSpace();
}

byId("turn-left").onclick = () => aimSpace(space.turns - 1);
byId("turn-right").onclick = () => aimSpace(space.turns + 1);
byId("centre").onclick = () => aimSpace(0);
byId("by-camera").onchange = updateSpace;
