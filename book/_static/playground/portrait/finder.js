// Find faces and follow one across cuts, as mtclib/video/face.py does. Boxes here are faces, not crops.
import { detect, holds } from "./cascade.js";
import { cutTest } from "./cuts.js";

const SMALLEST = 30; // pixels across a face, in the picture as it is searched
const UPRIGHT = 12; // degrees, under which a face is not turned

export function finder(cascade, rules) {
  const { MARGIN, VOTES, CLEAR, SURE, TILTS, TILTED_SIDE, EVERY, LEASH, GLIDE, SAME } = rules;
  const searches = Object.entries(VOTES); // by the picture's shorter side, coarse to fine
  const [few, many] = Object.values(VOTES);

  // The largest first. Only a `thorough` search looks for small faces, and may try every tilt. A
  // quick one tries one tilt, and the next search the next.
  let turn = 0;
  function all(canvas, thorough) {
    const { width, height } = canvas;
    const scaleFor = (side) => Math.max(Math.min(width, height) / side, 1);
    const search = (side, votes, tilt, shape) =>
      detect(cascade, canvas, [width / 2, height / 2, 0, tilt], shape, [SMALLEST * scaleFor(side), Infinity], votes);
    let faces;
    for (const [side, votes] of searches) {
      faces = search(side, votes, 0, [width, height]);
      if (!thorough || scaleFor(side) === 1 || faces.some((face) => face[2] >= CLEAR * scaleFor(side))) break;
    }
    const diagonal = Math.hypot(width, height); // this square also holds a face that the edge cuts
    for (const tilt of thorough ? TILTS : [TILTS[turn++ % TILTS.length]]) {
      if (faces.some((face) => face.votes >= SURE)) break;
      const more = search(TILTED_SIDE, many, tilt, [diagonal, diagonal]);
      faces.push(...more.filter((face) => !faces.some((other) => holds(other, face) && holds(face, other))));
    }
    return faces.map((face) => refined(canvas, face)).sort((a, b) => b[2] - a[2]);
  }

  // A face's box and tilt: the mean of those at which the cascade finds it, weighed by their votes.
  function refined(canvas, face) {
    const [size, found] = [face[2], []];
    for (let tilt = -50; tilt <= 50; tilt += 10) {
      found.push(...detect(cascade, canvas, face.with(3, tilt), [1.8 * size, 1.8 * size], [size / 1.3, size * 1.4], 1));
    }
    const total = (value) => found.reduce((sum, each) => sum + each.votes ** 2 * value(each), 0);
    const mean = found.length ? face.map((_, i) => total((each) => each[i]) / total(() => 1)) : face;
    return Math.abs(mean[3]) > UPRIGHT ? mean : mean.with(3, 0);
  }

  // The face that is closest to the last one, at its tilt or the next on either side.
  function near(canvas, last) {
    const [x, y, size, tilt] = last;
    const distance = (face) => Math.hypot(face[0] - x, face[1] - y);
    for (const more of TILTS.slice(0, 3)) {
      const faces = detect(cascade, canvas, last.with(3, tilt + more), [2.4 * size, 2.4 * size], [size / 1.5, size * 1.5], few);
      if (faces.length) return faces.sort((a, b) => distance(a) - distance(b))[0];
    }
  }

  // A function from each next frame to its box, to how many searches in a row have failed, and to
  // whether a new shot begins. The other `faces` are bystanders, to whom the box never jumps.
  // A box that shook with the detector would read as motion, so the face drags it on a leash.
  function follow(first, faces) {
    const same = (a, b) => holds(a, b) && holds(b, a) && Math.abs(Math.log(a[2] / b[2])) < 0.4;
    let box, target, last, bystanders, cut, count = 0, lost = 0;
    function begin(face, others) {
      [box, target, last, lost] = [face, face, face, 0];
      [bystanders, cut] = [others.filter((other) => !same(other, face)), cutTest(SAME)];
      return { box, lost, cut: true };
    }
    begin(first, faces);
    return (canvas) => {
      const square = ([x, y]) => [x, y, MARGIN * box[2], box[3]];
      cut.watch(canvas, square(box));
      if (++count % EVERY === 0) {
        const face = near(canvas, last);
        if (face && cut.came(canvas, square(face))) return begin(refined(canvas, face), bystanders);
        [last, lost] = face ? [face, 0] : [last, lost + 1];
        if (lost && lost % 2 === 0) {
          const anywhere = all(canvas, false);
          const stranger = anywhere.find((each) => !bystanders.some((other) => same(each, other)));
          if (stranger) return begin(stranger, anywhere);
        }
        const leash = (i) => (LEASH[i] ?? Infinity) * last[2]; // the tilt stays as the shot began
        target = target.map((v, i) => Math.min(Math.max(v, last[i] - leash(i)), last[i] + leash(i)));
      }
      box = box.map((value, i) => value + GLIDE * (target[i] - value));
      return { box, lost };
    };
  }
  return { all, follow };
}
