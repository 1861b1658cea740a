// Run the graph of mtclib/portrait/live_graph.py, and draw the photograph from its maps.
import { Tensor, session } from "../runtime.js";
import { cut, pictured } from "./canvas.js";
import { painter } from "./draw.js";

export async function load(file, shapes) {
  const graph = await session(file);
  const crop = (name, canvas, box) => new Tensor(cut(canvas, box, shapes[name].at(-1)), shapes[name]);
  let source, paint, reference, memory;
  return {
    side: shapes.source.at(-1),
    setSource(canvas, box) {
      [source, memory] = [crop("source", canvas, box), undefined];
      paint = painter(pictured(source.data));
    },
    // Returns the reference's picture.
    setReference(canvas, box) {
      [reference, memory] = [crop("frame", canvas, box), undefined];
      return pictured(reference.data);
    },
    // The next picture, and whether the head's motion had to be limited.
    async draw(canvas, box, rate) {
      const [frame, fps] = [crop("frame", canvas, box), new Tensor(Float32Array.of(rate))];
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
