// Write each slider's value in the <output> after it, with as many decimals as its step has.
export function showValues(form) {
  for (const slider of form.querySelectorAll("input[type=range]")) {
    const decimals = slider.step.split(".")[1]?.length ?? 0;
    slider.nextElementSibling.value = slider.valueAsNumber.toFixed(decimals);
  }
}
