// What the playground's forms have in common.

// Write each slider's value in the <output> after it, with as many decimals as its step has.
export function showValues(form) {
  for (const slider of form.querySelectorAll("input[type=range]")) {
    const decimals = slider.step.split(".")[1]?.length ?? 0;
    slider.nextElementSibling.value = slider.valueAsNumber.toFixed(decimals);
  }
}

// Make a form's “play” button move its “frame” slider, and call `paint` at each step.
export function animate({ elements: { play, frame } }, fps, paint) {
  let timer;
  function run(on) {
    clearInterval(timer);
    timer = on && setInterval(advance, 1000 / fps);
    play.textContent = on ? "Pause" : "Play";
  }
  function advance() {
    frame.value = (frame.valueAsNumber + 1) % (Number(frame.max) + 1);
    paint();
  }
  play.onclick = () => run(!timer);
  frame.onfocus = frame.onpointerdown = () => run(false); // a touch gives no focus
  run(!matchMedia("(prefers-reduced-motion)").matches);
}

export function save(blob, name) {
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name }).click();
}
