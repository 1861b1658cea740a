// Find faces and follow one, as mtclib/video/face.py does for upright, well-lit faces in one shot.
// Boxes here are faces, not crops.
import { detect } from "./cascade.js";

const SMALLEST = 30; // pixels across a face, in the picture as it is searched

export function finder(cascade, { VOTES, CLEAR, EVERY, LEASH, GLIDE }) {
  const searches = Object.entries(VOTES); // by the picture's shorter side, coarse to fine

  // Largest first. Only a `thorough` search goes on to look for small faces.
  function all(canvas, thorough) {
    let faces;
    for (const [side, votes] of searches) {
      const scale = Math.max(Math.min(canvas.width, canvas.height) / side, 1);
      faces = detect(cascade, canvas, [SMALLEST * scale, Infinity], votes);
      if (!thorough || scale === 1 || faces[0]?.[2] >= CLEAR * scale) break;
    }
    return faces;
  }

  function near(canvas, [x, y, size]) {
    const region = [x - 1.5 * size, y - 1.5 * size, 3 * size, 3 * size];
    const distance = (face) => Math.hypot(face[0] - x, face[1] - y);
    const faces = detect(cascade, canvas, [size / 1.5, size * 1.5], searches[0][1], region);
    return faces.sort((a, b) => distance(a) - distance(b))[0];
  }

  // A function from each next frame to its box, and to how many searches in a row have failed.
  // A box that shook with the detector would read as motion, so the face drags it on a leash.
  function follow(first) {
    let [box, target, last, count, lost] = [first, first, first, 0, 0];
    return (canvas) => {
      if (++count % EVERY === 0) {
        const face = near(canvas, last);
        [last, lost] = face ? [face, 0] : [last, lost + 1];
        const leash = (i) => LEASH[i] * last[2];
        target = target.map((v, i) => Math.min(Math.max(v, last[i] - leash(i)), last[i] + leash(i)));
      }
      box = box.map((value, i) => value + GLIDE * (target[i] - value));
      return { box, lost };
    };
  }
  return { all, follow };
}
