// Viola and Jones's face detector, run as OpenCV runs it, on the data of tools/playground/cascade.py.
import { pixels, view } from "./canvas.js";

const GROWTH = 1.1; // from one size of window to the next
const FLAT = 2; // the least spread of grey levels in a face. OpenCV's 10 misses dim faces, dark skin first

// For each place, the sum of the grey levels above and to the left of it, and that of their squares.
export function integrals(rgba, width, height) {
  const [sums, squares] = [0, 1].map(() => new Float64Array((width + 1) * (height + 1)));
  for (let y = 0, p = 0; y < height; y++) {
    for (let x = 0, i = (y + 1) * (width + 1) + 1, sum = 0, square = 0; x < width; x++, i++, p += 4) {
      const grey = 0.299 * rgba[p] + 0.587 * rgba[p + 1] + 0.114 * rgba[p + 2];
      sums[i] = sums[i - width - 1] + (sum += grey);
      squares[i] = squares[i - width - 1] + (square += grey * grey);
    }
  }
  return [sums, squares];
}

// The centres of the windows that pass every stage.
function scan({ side, stages }, rgba, width, height, stride) {
  const [[sums, squares], row, found] = [integrals(rgba, width, height), width + 1, []];
  const total = (table, at, w, h) =>
    table[at] - table[at + w] - table[at + h * row] + table[at + h * row + w];
  function passes(at) {
    const inner = (table) => total(table, at + row + 1, side - 2, side - 2);
    const spread = Math.sqrt((side - 2) ** 2 * inner(squares) - inner(sums) ** 2);
    if (!(spread > FLAT * (side - 2) ** 2)) return false;
    for (const stage of stages) {
      let score = 0;
      for (let tree of stage[1]) {
        while (typeof tree !== "number") {
          let value = 0;
          for (const r of tree[0]) value += r[4] * total(sums, at + r[1] * row + r[0], r[2], r[3]);
          tree = tree[value < tree[1] * spread ? 2 : 3];
        }
        score += tree;
      }
      if (score < stage[0] - 1e-5) return false;
    }
    return true;
  }
  for (let y = 0; y + side <= height; y += stride) {
    for (let x = 0; x + side <= width; x += stride) {
      if (passes(y * row + x)) found.push([x + side / 2, y + side / 2]);
    }
  }
  return found;
}

// The mean of each cluster of more than `votes` boxes, with its own `votes`. No face lies within another.
function grouped(boxes, votes) {
  const near = (a, b) =>
    [0, 1].every((i) => Math.abs(a[i] - b[i]) + Math.abs(a[2] - b[2]) / 2 <= 0.2 * Math.min(a[2], b[2]));
  let groups = [];
  for (const box of boxes) {
    const joined = groups.filter((group) => group.some((other) => near(box, other)));
    groups = [...groups.filter((group) => !joined.includes(group)), [box, ...joined.flat()]];
  }
  const mean = (group) => group[0].map((_, i) => group.reduce((sum, box) => sum + box[i], 0) / group.length);
  const faces = [];
  for (const group of groups.sort((a, b) => b.length - a.length)) {
    const face = Object.assign(mean(group), { votes: group.length });
    const overlaps = (other) => holds(other, face) || holds(face, other);
    if (group.length > votes && !faces.some(overlaps)) faces.push(face);
  }
  return faces;
}

export const holds = (box, point) => [0, 1].every((i) => Math.abs(point[i] - box[i]) < box[2] / 2);

// The faces whose sides are within `sizes`, in a region of this `shape` with the centre and tilt of `around`.
export function detect(cascade, canvas, around, shape, sizes, votes) {
  const boxes = [];
  for (let size = sizes[0]; size <= Math.min(sizes[1], ...shape); size *= GROWTH) {
    const scale = cascade.side / size;
    const [width, height] = shape.map((length) => Math.round(length * scale));
    const rgba = pixels(canvas, around, scale, width, height);
    const back = view(around, scale, width, height).inverse();
    const stride = width * height > 40_000 ? 2 : 1;
    for (const [x, y] of scan(cascade, rgba, width, height, stride)) {
      const centre = back.transformPoint({ x, y });
      boxes.push([centre.x, centre.y, size, around[3]]);
    }
  }
  return grouped(boxes, votes);
}
