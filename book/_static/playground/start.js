// Swap the recording for the live playground, or say why it stays. This is a classic script,
// because a browser refuses modules in a page that was opened as a file.
(async () => {
  const status = document.getElementById("playground-status");
  const base = new URL(".", document.currentScript.src);
  if (location.protocol === "file:") {
    status.textContent =
      "This is a recording. A browser runs the models only from a web server: use “make serve”.";
    return;
  }
  try {
    const manifest = await (await fetch(new URL("manifest.json", base))).json();
    if (!manifest) {
      status.textContent =
        "This is a recording. This copy of the book was built without the models’ runtime.";
      return;
    }
    status.textContent = "Loading the models, about 20 MB…";
    await (await import(new URL("page.js", base))).start(manifest);
  } catch (error) {
    status.textContent = `This is a recording. The models could not start here: ${error.message}`;
  }
})();
