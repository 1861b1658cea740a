// Move pixels between canvases and the graph's tensors, which are (1, 3, side, side) in [0, 1].
// A box is [x, y, width, tilt]: its centre, its side, and the degrees by which it leans clockwise.

export const pen = (canvas) => canvas.getContext("2d", { willReadFrequently: true });

// Draw a picture on a canvas, which takes its shape and is at most `longest` pixels long.
export function fill(canvas, picture, longest, mirrored = false) {
  const shape = [picture.videoWidth ?? picture.width, picture.videoHeight ?? picture.height];
  const scale = Math.min(longest / Math.max(...shape), 1);
  const [width, height] = shape.map((length) => Math.max(Math.round(scale * length), 1));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const imageSmoothingQuality = scale < 1 ? "high" : "low"; // a mirror alone would be filtered too
  const context = Object.assign(pen(canvas), { fillStyle: "white", imageSmoothingQuality });
  context.fillRect(0, 0, width, height); // behind a transparent picture
  context.setTransform(mirrored ? -1 : 1, 0, 0, 1, mirrored ? width : 0, 0);
  context.drawImage(picture, 0, 0, width, height);
  context.resetTransform();
}

const scratch = pen(new OffscreenCanvas(1, 1));

// From a canvas to a picture of this width and height, in whose middle a box stands upright.
export const view = ([x, y, , tilt], scale, width, height) =>
  new DOMMatrix().translate(width / 2, height / 2).rotate(-tilt).scale(scale).translate(-x, -y);

// The RGBA pixels of that picture. Where it sticks out of the canvas, the edge is repeated.
export function pixels(canvas, box, scale, width, height) {
  Object.assign(scratch.canvas, { width, height });
  scratch.imageSmoothingQuality = "high";
  scratch.setTransform(view(box, scale, width, height));
  const reach = Math.hypot(width, height) / 2 / scale;
  // Along one axis: where each part starts and how long it is, in the canvas and as it is drawn.
  const parts = (centre, length) =>
    [
      [0, 1, centre - reach, reach - centre + 1],
      [length - 1, 1, length - 1, centre + reach - length + 1],
      [0, length, 0, length],
    ].filter((part) => part[3] > 0);
  for (const [fromX, fromWidth, toX, toWidth] of parts(box[0], canvas.width)) {
    for (const [fromY, fromHeight, toY, toHeight] of parts(box[1], canvas.height)) {
      scratch.drawImage(canvas, fromX, fromY, fromWidth, fromHeight, toX, toY, toWidth, toHeight);
    }
  }
  return scratch.getImageData(0, 0, width, height).data;
}

// A box, as a tensor's values, with its light multiplied by `gain`.
export function cut(canvas, box, side, gain = 1) {
  const [rgba, area] = [pixels(canvas, box, side / box[2], side, side), side * side];
  const values = new Float32Array(3 * area);
  for (let c = 0; c < 3; c++) {
    for (let i = 0; i < area; i++) values[c * area + i] = Math.min((gain * rgba[4 * i + c]) / 255, 1);
  }
  return values;
}

// A tensor's values, as an ImageData.
export function pictured(values) {
  const [area, side] = [values.length / 3, Math.sqrt(values.length / 3)];
  const image = new ImageData(side, side);
  const rgba = image.data.fill(255);
  for (let c = 0; c < 3; c++) {
    for (let i = 0; i < area; i++) rgba[4 * i + c] = 255 * values[c * area + i];
  }
  return image;
}

// Draw an ImageData into a box.
export function paste(canvas, box, image) {
  Object.assign(scratch.canvas, { width: image.width, height: image.height });
  scratch.putImageData(image, 0, 0);
  pen(canvas).setTransform(view(box, image.width / box[2], image.width, image.height).inverse());
  pen(canvas).drawImage(scratch.canvas, 0, 0);
  pen(canvas).resetTransform();
}
