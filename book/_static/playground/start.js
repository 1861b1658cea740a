// Swap the recording for the live playground, or say why it stays. This is a classic script,
// because a browser refuses modules in a page that was opened as a file.
(async () => {
  const part = (name) => document.getElementById(`playground-${name}`);
  const [status, progress, retry] = ["status", "progress", "retry"].map(part);
  const base = new URL(".", document.currentScript.src);
  const script = (name) => import(new URL(name, base));
  if (location.protocol === "file:") {
    status.textContent =
      "This is a recording. A browser runs the models only from a web server: use “make serve”.";
    return;
  }
  // A page remembers that a module failed, so only a new one can try again.
  retry.onclick = () => location.reload();
  const [LOADING, PATIENCE] = ["Loading the models…", 10]; // seconds
  let timer, failed;
  function arrived() {
    if (failed) return; // the other files go on after one has failed
    clearTimeout(timer);
    if (status.textContent !== LOADING) [status.textContent, retry.hidden] = [LOADING, true];
    timer = setTimeout(() => {
      status.textContent = `The download has stalled: nothing has arrived for ${PATIENCE} seconds. You can wait, or try again.`;
      retry.hidden = false;
    }, 1000 * PATIENCE);
  }
  try {
    arrived();
    const manifest = await (await fetch(new URL("manifest.json", base))).json();
    if (!manifest) {
      clearTimeout(timer);
      [status.textContent, retry.hidden] = ["This is a recording. This copy of the book was built without the models’ runtime.", true];
      return;
    }
    const scripts = ["download.js", "runtime.js", "puppets/page.js", "swaps.js", "portrait/page.js"];
    const [{ download }, { install }, ...pages] = await Promise.all(scripts.map(script));
    progress.hidden = false;
    const files = await download(manifest.files, progress, arrived);
    clearTimeout(timer);
    [status.textContent, retry.hidden] = ["Starting the models…", true];
    await install(files);
    for (const page of pages) await page.start(manifest, files);
    for (const form of document.querySelectorAll("form.playground")) form.hidden = false;
    part("recording").hidden = true;
    status.textContent = "";
  } catch (error) {
    failed = true;
    clearTimeout(timer);
    status.textContent = `This is a recording. The models could not start here: ${error.message}`;
    retry.hidden = false;
  }
  progress.hidden = true;
})();
