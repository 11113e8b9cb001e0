// The 3D view, which the server paints. It is aimed at what the cameras see at the moment `anchor`.
const FIRST_EYE = { turn: 0.5, tilt: 0.5, zoom: 1, shift_x: 0, shift_y: 0 };
const space = { eye: { ...FIRST_EYE }, anchor: null };
const clamped = (value, low, high) => Math.min(Math.max(value, low), high);

const updateSpace = oneAtATime(async () => {
  const { episode, camera, moment } = state;
  const possible = episode.cameras[camera].has_3d;
  byId("space").hidden = byId("space-controls").hidden = !possible;
  if (!possible) byId("space-notes").textContent = "This camera has no poses, depth or 3D tracks.";
  if (!possible || space.anchor === null) return;
  const { clientWidth: width, clientHeight: height } = byId("space");
  const shown = { camera, moment, layers: drawnLayers(), by_camera: Number(byId("by-camera").checked) };
  const eye = { ...space.eye, anchor: space.anchor, width, height };
  const { picture, cameras, notes } = await askAbout(episode, "scene", { ...shown, ...eye });
  if (episode !== state.episode) return;
  byId("space").src = picture;
  const named = swatches(cameras.map((each) => [`${episode.cameras[each].name}\u2002`, episode.cameras[each].colour]));
  byId("space-notes").replaceChildren(...named, ["Drag to turn, or with Shift to move.", ...notes].join(" "));
});

function moveEye(change) {
  withProperties(space.eye, change);
  updateSpace();
}

function centreSpace() {
  space.anchor = state.moment;
  moveEye(FIRST_EYE);
}

function zoomBy(factor) {
  const { zoom, shift_x: x, shift_y: y } = space.eye;
  const next = clamped(zoom * factor, 0.2, 20);
  moveEye({ zoom: next, shift_x: (x * next) / zoom, shift_y: (y * next) / zoom });
}

byId("space").onpointermove = ({ buttons, shiftKey, movementX, movementY, target }) => {
  if (!buttons) return;
  const [x, y, { eye }] = [movementX / target.clientHeight, movementY / target.clientHeight, space];
  if (shiftKey) moveEye({ shift_x: eye.shift_x + x, shift_y: eye.shift_y + y });
  else moveEye({ turn: eye.turn - 3 * x, tilt: clamped(eye.tilt + 3 * y, -1.57, 1.57) });
};
byId("turn-left").onclick = () => moveEye({ turn: space.eye.turn - Math.PI / 6 });
byId("turn-right").onclick = () => moveEye({ turn: space.eye.turn + Math.PI / 6 });
byId("closer").onclick = () => zoomBy(1.4);
byId("further").onclick = () => zoomBy(1 / 1.4);
byId("centre").onclick = centreSpace;
byId("by-camera").onchange = updateSpace;
window.onresize = () => state.episode && updateSpace();
