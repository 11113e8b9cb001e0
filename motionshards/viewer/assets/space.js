// The 3D view. The server sends a moment's points, with z up and the scene about one unit across, and this draws them.
const FIRST_EYE = { turn: 0.5, tilt: 0.5, zoom: 1, shiftX: 0, shiftY: 0 };
const EYE_DISTANCE = 2.7;
const FOCAL_LENGTH = 1.4; // In heights of the view.
const CLOUD_CELLS = 220; // How many points of a cloud fit into the view's height.
const DOT_SIZES = { tracks: 3, keypoints: 8 }; // The other parts are paths.
const space = { eye: { ...FIRST_EYE }, anchor: null, parts: [], grip: null };
const clamped = (value, low, high) => Math.min(Math.max(value, low), high);
const bytesOf = (text) => {
  const characters = atob(text);
  return new Uint8Array(characters.length).map((_, index) => characters.charCodeAt(index));
};

// Gives a function from a point's number to its place on the canvas and its distance, which is negative behind the eye.
function projection(xyz, { width, height }) {
  const { turn, tilt, zoom, shiftX, shiftY } = space.eye;
  const [cosTurn, sinTurn, cosTilt, sinTilt] = [Math.cos(turn), Math.sin(turn), Math.cos(tilt), Math.sin(tilt)];
  const scale = Math.min(width, height) * zoom;
  return (point) => {
    const [x, y, z] = [xyz[3 * point], xyz[3 * point + 1], xyz[3 * point + 2]];
    const [right, ahead] = [x * cosTurn + y * sinTurn, y * cosTurn - x * sinTurn];
    const [up, distance] = [z * cosTilt + ahead * sinTilt, EYE_DISTANCE + ahead * cosTilt - z * sinTilt];
    const [across, down] = [(FOCAL_LENGTH * right) / distance + shiftX, (-FOCAL_LENGTH * up) / distance + shiftY];
    return [width / 2 + scale * across, height / 2 + scale * down, distance];
  };
}

// Each point fills a cell, and of several in one cell the nearest is seen.
function drawClouds(pen, clouds) {
  const { width, height } = pen.canvas;
  const cell = Math.ceil((space.eye.zoom * Math.min(width, height)) / CLOUD_CELLS);
  const cells = new ImageData(Math.ceil(width / cell), Math.ceil(height / cell));
  const nearest = new Float32Array(cells.width * cells.height).fill(Infinity);
  for (const { xyz, rgb } of clouds) {
    const project = projection(xyz, pen.canvas);
    for (let point = 0; point < rgb.length / 3; point++) {
      const [x, y, distance] = project(point);
      const at = Math.floor(y / cell) * cells.width + Math.floor(x / cell);
      if (distance <= 0 || x < 0 || x >= width || !(distance < nearest[at])) continue;
      nearest[at] = distance;
      for (let channel = 0; channel < 3; channel++) cells.data[4 * at + channel] = rgb[3 * point + channel];
      cells.data[4 * at + 3] = 255;
    }
  }
  const small = new OffscreenCanvas(cells.width, cells.height);
  small.getContext("2d").putImageData(cells, 0, 0);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(small, 0, 0, cell * cells.width, cell * cells.height);
}

function drawMarks(pen, { name, xyz, rgb }) {
  const [project, length, size] = [projection(xyz, pen.canvas), xyz.length / rgb.length, DOT_SIZES[name]];
  for (let mark = 0; mark < rgb.length / 3; mark++) {
    const points = Array.from({ length }, (_, step) => project(mark * length + step));
    if (points.some(([, , distance]) => distance <= 0)) continue;
    pen.fillStyle = pen.strokeStyle = cssColour(rgb.subarray(3 * mark, 3 * mark + 3));
    pen.beginPath();
    for (const [x, y] of points) size ? pen.arc(x, y, size / 2, 0, 2 * Math.PI) : pen.lineTo(x, y);
    size ? pen.fill() : pen.stroke();
  }
}

// Tracks, joints and cameras are drawn over the clouds, so that none is hidden.
const drawSpace = oneAtATime(async () => {
  await new Promise(requestAnimationFrame);
  const canvas = byId("space");
  if (!canvas.clientWidth) return;
  const pen = withProperties(canvas, { width: canvas.clientWidth, height: canvas.clientHeight }).getContext("2d");
  pen.lineWidth = 1.5;
  drawClouds(pen, space.parts.filter(({ name }) => name === "cloud"));
  for (const part of space.parts.filter(({ name }) => name !== "cloud")) drawMarks(pen, part);
});

const updateSpace = oneAtATime(async () => {
  const { episode, camera, moment } = state;
  const possible = episode.cameras[camera].has_3d;
  byId("space").hidden = byId("space-controls").hidden = !possible;
  if (!possible) byId("space-notes").textContent = "This camera has no poses, depth or 3D tracks.";
  if (!possible || space.anchor === null) return;
  const query = { camera, moment, layers: drawnLayers().join(), by_camera: Number(byId("by-camera").checked) };
  const { parts, cameras, notes } = await askAbout(episode, "scene", { ...query, anchor: space.anchor });
  if (episode !== state.episode) return;
  space.parts = parts.map(({ name, xyz, rgb }) => ({ name, xyz: new Float32Array(bytesOf(xyz).buffer), rgb: bytesOf(rgb) }));
  drawSpace();
  const named = swatches(cameras.map((each) => [`${episode.cameras[each].name}\u2002`, episode.cameras[each].colour]));
  byId("space-notes").replaceChildren(...named, ["Drag to turn, or with Shift to move.", ...notes].join(" "));
});

function moveEye(change) {
  withProperties(space.eye, change);
  drawSpace();
}

// Aims the view at what the cameras see now.
function centreSpace() {
  withProperties(space, { anchor: state.moment, eye: { ...FIRST_EYE } });
  updateSpace();
}

const zoomBy = (factor) => moveEye({ zoom: clamped(space.eye.zoom * factor, 0.1, 30) });

byId("space").onpointerdown = (event) => {
  space.grip = event;
  event.target.setPointerCapture(event.pointerId);
};
byId("space").onlostpointercapture = () => (space.grip = null);
byId("space").onpointermove = (event) => {
  const { eye, grip } = space;
  if (event.pointerId !== grip?.pointerId) return;
  const [x, y] = [event.clientX - grip.clientX, event.clientY - grip.clientY].map((px) => px / event.target.clientHeight);
  space.grip = event;
  if (event.shiftKey) moveEye({ shiftX: eye.shiftX + x / eye.zoom, shiftY: eye.shiftY + y / eye.zoom });
  else moveEye({ turn: eye.turn - 3 * x, tilt: clamped(eye.tilt + 3 * y, -Math.PI / 2, Math.PI / 2) });
};
byId("space").onwheel = (event) => {
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY / 500));
};
byId("turn-left").onclick = () => moveEye({ turn: space.eye.turn - Math.PI / 6 });
byId("turn-right").onclick = () => moveEye({ turn: space.eye.turn + Math.PI / 6 });
byId("closer").onclick = () => zoomBy(1.4);
byId("further").onclick = () => zoomBy(1 / 1.4);
byId("centre").onclick = centreSpace;
byId("by-camera").onchange = updateSpace;
window.onresize = drawSpace;
