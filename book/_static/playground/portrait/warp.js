// Run the graph of mtclib/portrait/live_graph.py, and draw the photograph from its maps.
import { Tensor, session } from "../runtime.js";
import { cut, pictured, pixels } from "./canvas.js";
import { painter } from "./draw.js";

const BRIGHTER = 1.25; // how far the light may come up before the reference is too dim

export async function load(file, shapes, { WIDE, DIM, BRIGHT }) {
  const graph = await session(file);
  const crop = (name, canvas, box, gain) => new Tensor(cut(canvas, box, shapes[name].at(-1), gain), shapes[name]);

  // The gain that gives a dim face the light in which the model learned, as in portrait/driver.py.
  function exposure(canvas, box) {
    const middle = pixels(canvas, box, 128 / box[2], 64, 64);
    const levels = Uint8Array.from({ length: 64 * 64 }, (_, i) => Math.max(middle[4 * i], middle[4 * i + 1], middle[4 * i + 2]));
    const highlights = levels.sort()[Math.floor(0.99 * levels.length)];
    return highlights < DIM ? BRIGHT / Math.max(highlights, 10) : 1;
  }

  let source, paint, reference, memory, gain;
  return {
    side: shapes.source.at(-1),
    // Every box is a face crop. The model reads and draws a square that is WIDE times the source's.
    setSource(canvas, box) {
      const [wide, light] = [box.with(2, WIDE * box[2]), exposure(canvas, box)];
      [source, memory] = [crop("source", canvas, wide, light), undefined];
      paint = painter(pictured(cut(canvas, wide, this.side)), 255 / light);
    },
    // Returns the reference's picture.
    setReference(canvas, box) {
      gain = exposure(canvas, box);
      [reference, memory] = [crop("frame", canvas, box, gain), undefined];
      return pictured(reference.data);
    },
    outshines: (canvas, box) => gain > 1 && gain > BRIGHTER * exposure(canvas, box),
    // The next picture, and whether the head's motion had to be limited.
    async draw(canvas, box, rate) {
      const [frame, fps] = [crop("frame", canvas, box, gain), new Tensor(Float32Array.of(rate))];
      if (!memory) {
        const zeros = new Tensor(new Float32Array(shapes.memory[0]));
        memory = (await graph.run({ source, frame: reference, fps, memory: zeros })).next_memory;
      }
      const { maps, limited, next_memory } = await graph.run({ source, frame, fps, memory });
      memory = next_memory;
      return { picture: paint(maps.data), limited: Boolean(limited.data[0]) };
    },
  };
}
