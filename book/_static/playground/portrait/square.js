// The square around a face: drawn over its picture, and moved with a tap or with three sliders.
import { showValues } from "../controls.js";
import { holds } from "./cascade.js";

export class Square {
  faces = []; // those that were found, to which a tap snaps

  // The square is `margin` faces wide. `moved` hears of each correction, and if it snapped.
  constructor(figure, fieldset, margin, moved) {
    [this.canvas, this.overlay] = figure.querySelectorAll("canvas, svg");
    this.sliders = [...fieldset.querySelectorAll("input[type=range]")];
    this.margin = margin;
    for (const [i, slider] of this.sliders.entries()) {
      slider.oninput = () => {
        this.place(this.shown.with(i, slider.valueAsNumber * this.units[i]));
        moved(false);
      };
    }
    this.overlay.onclick = ({ clientX, clientY }) => {
      const inverse = this.overlay.getScreenCTM().inverse();
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(inverse);
      if (x < 0 || y < 0 || x > this.canvas.width || y > this.canvas.height) return;
      const other = this.faces.find((face) => holds(face, [x, y]) && !holds(face, this.shown));
      this.place(other ?? [x, y, this.shown[2], 0]);
      moved(Boolean(other));
    };
  }

  // The pixels in one per cent of each slider.
  get units() {
    const { width, height } = this.canvas;
    return [width / 100, height / 100, Math.min(width, height) / 100 / this.margin];
  }

  // The box that is `times` the square.
  crop(times = 1) {
    return this.face.with(2, this.face[2] * this.margin * times);
  }

  // Without a face, a dashed square waits in the middle.
  place(face) {
    this.face = face;
    this.shown = face ?? [...[50, 50, 60].map((percent, i) => percent * this.units[i]), 0];
    const [x, y, side, tilt] = this.shown.with(2, this.shown[2] * this.margin);
    this.overlay.setAttribute("viewBox", `0 0 ${this.canvas.width} ${this.canvas.height}`);
    this.overlay.firstChild.setAttribute("d", `M${x - side / 2} ${y - side / 2}h${side}v${side}h${-side}z`);
    this.overlay.firstChild.setAttribute("transform", `rotate(${tilt} ${x} ${y})`);
    this.overlay.classList.toggle("unplaced", !face);
    this.sliders.forEach((slider, i) => (slider.value = this.shown[i] / this.units[i]));
    showValues(this.sliders[0].form);
  }

  // Take the first of the faces that were found, and return what there is to say about that.
  choose(faces, name) {
    this.place((this.faces = faces)[0]);
    if (faces.length === 1) return "";
    if (faces.length === 0) {
      return `No face was found in ${name}. It must face the camera, and be tilted by less than 45°. If there is one, tap it and set the square’s size.`;
    }
    const [across, down] = this.sliders.map((slider) => Math.round(slider.value));
    return `There are ${faces.length} faces in ${name}. The square is on the largest, ${across}% from the left and ${down}% from the top. Tap another to take that one.`;
  }
}
