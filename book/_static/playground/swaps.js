// Play the swaps of tools/playground/swaps.py. A sheet has a row for each clip, and a column for each frame.
import { animate, showValues } from "./controls.js";

const form = document.getElementById("swaps");
const controls = form.elements;
const SEEN = "Training showed both models this person with this expression.";
const UNSEEN = "Neither model ever saw this person with this expression.";

async function opened(file) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(file) });
  await image.decode();
  return image;
}

export async function start({ swaps: { people, expressions, videos, shift, side, fps } }, files) {
  const names = ["drivers.webp", ...people.map((person) => person.sheet)];
  const [drivers, ...sheets] = await Promise.all(names.map((name) => opened(files[name])));
  const apex = Math.floor(drivers.width / side / 2);
  Object.assign(controls.frame, { max: drivers.width / side - 1, value: apex });

  function show(canvas, sheet, row, frame) {
    canvas.width = canvas.height = side;
    canvas.getContext("2d").drawImage(sheet, -frame * side, -row * side);
  }
  function addChoice(group, index, text, ...picture) {
    const [label, radio, canvas] = ["label", "input", "canvas"].map((tag) => document.createElement(tag));
    Object.assign(radio, { type: "radio", name: group, value: index });
    show(canvas, ...picture);
    label.append(radio, canvas, text);
    form.querySelector(`[data-choices=${group}]`).append(label);
  }
  people.forEach((person, i) => addChoice("person", i, person.name, sheets[i], 0, 0));
  expressions.forEach((name, i) => addChoice("expression", i, name, drivers, i, apex));
  controls.person.value = 0;
  controls.expression.value = expressions.findIndex((name) => !people[0].seen.includes(name));

  function paint() {
    const [sheet, row] = [sheets[controls.person.value], Number(controls.expression.value)];
    const clips = { source: [sheet, (row + shift) % expressions.length], driver: [drivers, row] };
    videos.forEach((name, i) => (clips[name] = [sheet, i * expressions.length + row]));
    for (const canvas of form.querySelectorAll("[data-clip]")) {
      show(canvas, ...clips[canvas.dataset.clip], controls.frame.valueAsNumber);
    }
    showValues(form);
  }
  form.oninput = () => {
    const seen = people[controls.person.value].seen.includes(expressions[controls.expression.value]);
    controls.note.value = seen ? SEEN : UNSEEN;
    paint();
  };
  form.oninput();
  animate(form, fps, paint);
}
