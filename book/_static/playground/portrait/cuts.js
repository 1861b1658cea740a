// Tell when a square shows something else than it did, as mtclib/portrait/driver.py does.
import { pixels } from "./canvas.js";
import { integrals } from "./cascade.js";

const [SIDE, SHIFT, BLUR] = [64, 6, 7]; // pixels: the square, how far it may move, and a blur's radius
const TURNS = [0, 6, -6, 12, -12, 18, -18, 24, -24, 30, -30]; // degrees by which a head may have tilted
const ROW = SIDE + 2 * (SHIFT + BLUR) + 1;
const WINDOW = []; // the places that are compared, and their Gaussian weights
for (let y = -SIDE / 2; y < SIDE / 2; y += 2) {
  for (let x = -SIDE / 2; x < SIDE / 2; x += 2) {
    WINDOW.push([(y + (ROW >> 1)) * ROW + x + (ROW >> 1), Math.exp(-((Math.hypot(x, y) / (0.3 * SIDE)) ** 2))]);
  }
}

// The grey levels in and around a box, less their blurred copy.
function detail(canvas, box) {
  const [sums] = integrals(pixels(canvas, box, SIDE / box[2], ROW - 1, ROW - 1), ROW - 1, ROW - 1);
  const mean = (at, r) =>
    (sums[at - r * (ROW + 1)] - sums[at - r * (ROW - 1)] - sums[at + r * (ROW - 1)] + sums[at + r * (ROW + 1)]) / (4 * r * r);
  const rim = BLUR * (ROW + 1);
  return sums.map((_, at) => (at < rim || at >= sums.length - rim ? 0 : mean(at, 1) - mean(at, BLUR)));
}

function correlation(a, b, shift) {
  let [product, first, second] = [0, 0, 0];
  for (const [at, weight] of WINDOW) {
    product += weight * a[at + shift] * b[at];
    first += weight * a[at + shift] ** 2;
    second += weight * b[at] ** 2;
  }
  return product / Math.sqrt(first * second + 1e-6);
}

// It `watch`es the square in each frame. A cut has come when that is unlike what was last seen there,
// and like the frame before, so a hand that passes is no cut. Nor is a head that moved quickly.
export function cutTest(threshold) {
  function alike(a, b) {
    if (correlation(a, b, 0) > threshold) return true; // as most frames are
    for (let y = -SHIFT; y <= SHIFT; y++) {
      for (let x = -SHIFT; x <= SHIFT; x++) if (correlation(a, b, y * ROW + x) > threshold) return true;
    }
    return false;
  }
  let seen, before, now;
  return {
    watch(canvas, box) {
      [before, now] = [now, detail(canvas, box)];
      if (!seen || alike(now, seen)) seen = now;
    },
    // Here `box` is the square, moved to where a face has just been found.
    came(canvas, box) {
      if (seen === now || seen === before || !alike(now, before)) return false;
      if (TURNS.some((turn) => alike(detail(canvas, box.with(3, box[3] + turn)), seen))) seen = now;
      return seen !== now;
    },
  };
}
