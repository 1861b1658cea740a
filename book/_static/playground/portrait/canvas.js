// Move pixels between canvases and the graph's tensors, which are (1, 3, side, side) in [0, 1].
// A box is [x, y, width]: its centre, and its side.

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

// The part of a canvas from (left, top) on, times `scale`, as so many RGBA pixels.
export function pixels(canvas, left, top, scale, width, height) {
  Object.assign(scratch.canvas, { width, height });
  scratch.imageSmoothingQuality = "high";
  scratch.drawImage(canvas, -left * scale, -top * scale, canvas.width * scale, canvas.height * scale);
  return scratch.getImageData(0, 0, width, height).data;
}

// A box, as a tensor's values. Where it sticks out of the picture, the edge is repeated.
export function cut(canvas, [x, y, width], side) {
  const [left, top, scale] = [x - width / 2, y - width / 2, side / width];
  const rgba = pixels(canvas, left, top, scale, side, side);
  const inside = (start, length) =>
    Array.from({ length: side }, (_, i) =>
      Math.min(Math.max(i, Math.ceil(-start * scale)), Math.floor((length - start) * scale) - 1),
    );
  const [columns, rows] = [inside(left, canvas.width), inside(top, canvas.height)];
  const values = new Float32Array(3 * side * side);
  for (let c = 0, i = 0; c < 3; c++) {
    for (const row of rows) {
      for (const column of columns) values[i++] = rgba[4 * (row * side + column) + c] / 255 || 0;
    }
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
export function paste(canvas, [x, y, width], image) {
  Object.assign(scratch.canvas, { width: image.width, height: image.height });
  scratch.putImageData(image, 0, 0);
  pen(canvas).drawImage(scratch.canvas, x - width / 2, y - width / 2, width, width);
}
