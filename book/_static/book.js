// What CSS cannot do: shrink wide maths, say what scrolls sideways, and keep TeX out of search.

const SMALLEST = 0.72; // of the text's size; wider maths scrolls

function fitMaths() {
  const all = [...document.querySelectorAll("article .math")];
  all.forEach((maths) => (maths.style.fontSize = ""));
  const ratios = all.map((maths) => {
    const line = maths.closest(".formula, div.math, p, li, dd, section");
    const width = maths.querySelector("mjx-math")?.getBoundingClientRect().width;
    const touching = maths.closest(".unbroken") ? 16 : 2;
    return width && !maths.closest("table") ? (line.clientWidth - touching) / width : 1;
  });
  all.forEach((maths, i) => {
    if (ratios[i] > 0 && ratios[i] < 1) {
      maths.style.fontSize = `${Math.floor(100 * Math.max(ratios[i], SMALLEST))}%`;
    }
  });
}

function markScrollers() {
  document.querySelectorAll("article .scroll-cue").forEach((cue) => cue.remove());
  const all = [...document.querySelectorAll("article :is(table, .formula, div.math)")];
  for (const box of all.filter((box) => box.scrollWidth > box.clientWidth + 4)) {
    const cue = Object.assign(document.createElement("span"), { className: "scroll-cue" });
    cue.textContent = "Scroll sideways for the rest →";
    box.tabIndex = 0;
    (box.closest(".equation") ?? box).before(cue);
  }
}

function layOut() {
  fitMaths();
  markScrollers();
}

// A plot or a contact sheet that the screen has shrunk opens at its full width when it is tapped.
// A picture with headings does not, since they would no longer line up.
function zoom({ target }) {
  if (!target.matches(".cell_output img") || target.parentElement.textContent) return;
  target.style.setProperty("--full", `${target.naturalWidth / 1.3}px`);
  target.parentElement.classList.toggle("zoomed");
}

addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  await document.fonts.ready;
  const main = document.querySelector("main");
  let width;
  new ResizeObserver(() => {
    if (width !== main.clientWidth) requestAnimationFrame(layOut);
    width = main.clientWidth;
  }).observe(main);
  main.addEventListener("toggle", layOut, true);
  main.addEventListener("click", zoom);
  layOut();
  main.dataset.laidOut = "";
});

// Search quotes a page as it is before MathJax runs. In a quotation, a formula that is plain text
// stays, and any other becomes an ellipsis.
const GREEK = { alpha: "α", beta: "β", lambda: "λ", pi: "π", sigma: "σ", mu: "μ" };

function withoutTeX(text) {
  const plain = (...found) => {
    const tex = found[1] ?? found[2] ?? found[3];
    const letters = tex.replace(/\\([a-z]+)/g, (command, name) => GREEK[name] ?? command);
    return /[\\{}^_]/.test(letters) ? "…" : letters;
  };
  return text.replace(/\\\((.*?)\\\)|\\\[(.*?)\\\]|\$([^$\n]+)\$/gs, plain).replace(/…(\s*…)+/g, "…");
}

addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return;
  const { htmlToText } = Search;
  Search.htmlToText = (...page) => withoutTeX(htmlToText(...page));
});
