// The puppets' controls. The form in book/playground.md holds all of the state.
import { animate, save, showValues } from "../controls.js";
import { FPS, draw } from "./draw.js";
import { decode, encode, load } from "./models.js";
import { gif, picture } from "./pictures.js";

const form = document.getElementById("player");
const controls = form.elements;
const FACTORS = ["skin", "shirt", "trousers", "hat", "build"];
const FIRST = {
  source: ["tan", "red", "blue", "boater", "slim"],
  driver: ["mint", "yellow", "green", "ears", "stout", "jump", "kick"],
};

function addMenus({ choices }) {
  for (const [role, chosen] of Object.entries(FIRST)) {
    chosen.forEach((value, i) => {
      const name = [...FACTORS, "first", "then"][i];
      const menu = Object.assign(document.createElement("select"), { name: `${role}-${name}` });
      for (const option of choices[name] ?? choices.action) {
        menu.add(new Option(option, option, false, option === value));
      }
      const label = document.createElement("label");
      label.append(name, menu);
      controls[role].querySelector("button").before(label);
    });
  }
}

function drawClips(parts) {
  const character = (role) =>
    Object.fromEntries(FACTORS.map((name) => [name, controls[`${role}-${name}`].value]));
  const actions = [controls["driver-first"].value, controls["driver-then"].value];
  return {
    source: draw(parts, character("source"), ["march", "march"]),
    driver: draw(parts, character("driver"), actions),
    truth: draw(parts, character("source"), actions),
  };
}

function readSliders() {
  const values = (name) => [...controls[name]].map((slider) => slider.valueAsNumber);
  return {
    blend: controls.blend.valueAsNumber,
    amount: controls.amount.valueAsNumber,
    content: values("content"),
    motion: values("motion"),
  };
}

export async function start({ models: titles, puppets }, files) {
  const models = {}; // each starts when it is first chosen
  for (const [name, title] of Object.entries(titles)) controls.model.add(new Option(title, name));
  addMenus(puppets);

  // Changes that arrive during a run are taken together by the next one.
  let videos, codes, running;
  const stale = { codes: true, swap: true };
  async function refresh() {
    while (stale.swap) {
      const [name, again] = [controls.model.value, stale.codes];
      stale.codes = stale.swap = false;
      const model = (models[name] ??= await load(name, files));
      const clips = again ? drawClips(puppets) : videos;
      if (again) codes = await encode(model, clips.source, clips.driver);
      videos = { ...clips, swap: await decode(model, codes, readSliders()) };
      paint();
    }
  }
  function changed(inputs) {
    stale.codes ||= inputs;
    stale.swap = true;
    form.ariaBusy = true;
    showValues(form);
    running ??= refresh()
      .catch((error) => (controls.note.value = `The model failed: ${error.message}`))
      .finally(() => ([running, form.ariaBusy] = [undefined, false]));
  }
  function paint() {
    showValues(form);
    for (const canvas of form.querySelectorAll("canvas")) {
      const image = picture([videos[canvas.dataset.video]], controls.frame.valueAsNumber);
      canvas.getContext("2d").putImageData(image, 0, 0);
    }
  }
  await refresh();

  form.oninput = ({ target }) =>
    target === controls.frame ? paint() : changed(target.tagName === "SELECT");
  for (const role of Object.keys(FIRST)) {
    controls[`random-${role}`].onclick = () => {
      for (const menu of controls[role].querySelectorAll("select")) {
        menu.selectedIndex = Math.floor(Math.random() * menu.length);
      }
      changed(true);
    };
  }
  controls.undo.onclick = () => {
    for (const slider of form.querySelectorAll("fieldset input")) slider.value = slider.defaultValue;
    changed(false);
  };
  controls.save.onclick = () => save(gif([videos.source, videos.driver, videos.swap]), "swap.gif");

  animate(form, FPS, paint);
  form.ariaBusy = false;
}
