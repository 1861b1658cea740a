// The controls that animate a photograph: they join the pictures, their squares and the model.
import { save } from "../controls.js";
import { fill, paste, pen } from "./canvas.js";
import * as feed from "./feed.js";
import { finder } from "./finder.js";
import { record } from "./record.js";
import { Square } from "./square.js";
import { load } from "./warp.js";

const form = document.getElementById("portrait");
const [controls, { video }] = [form.elements, feed];
const part = (name) => form.querySelector(`[data-part=${name}]`);
const LONGEST = { photo: 2048, driver: 960, result: 768 }; // pixels
const SEARCH_EVERY = 10; // frames, while no face has been seen
const TURNED = "The head has tilted, turned or moved further than the model can draw, so its motion is limited.";
const GONE = "The face is lost: it is absent, hidden or turned away. The picture rests until it is back.";

function say(name, text) {
  if (controls[name].value !== text) controls[name].value = text; // a screen reader reads each change
}

export async function start({ portrait: { graph, shapes, rules } }, files) {
  const warp = await load(files[graph], shapes, rules);
  const find = finder(JSON.parse(await files["opencv/cascade.json"].text()), rules);
  let recording;

  // The photograph.
  const photo = new Square(part("photo"), controls.photo, rules.MARGIN, () => photoMoved());
  const still = document.createElement("canvas");
  function photoMoved(note = "") {
    recording?.stop(); // the result may change its size, and a video cannot
    const { width, height } = photo.canvas;
    const scale = photo.face ? warp.side / photo.crop(rules.WIDE)[2] : 1; // to the model's pixels
    fill(still, photo.canvas, Math.min(LONGEST.result, scale * Math.max(width, height)));
    if (photo.face) warp.setSource(photo.canvas, photo.crop());
    say("photo-note", note);
    if (video.paused) redraw();
  }
  const findPhoto = () => photoMoved(photo.choose(find.all(photo.canvas, true), "the photograph"));
  async function openPhoto(file) {
    const picture = await createImageBitmap(file).catch(() => {
      throw new Error(`This browser cannot read ${file.name} as a picture. Try a JPEG or a PNG.`);
    });
    fill(photo.canvas, picture, LONGEST.photo);
    picture.close();
    findPhoto();
  }

  // The driver. Its square follows a face that was found, and stays where a hand has put it.
  let follow, current, waited = 0, lost = 0, rate = 25, requests = 0;
  const driver = new Square(part("driver"), controls.driver, rules.MARGIN, driverMoved);
  function driverMoved(found, note = "") {
    [follow, lost] = [found && driver.face && find.follow(driver.face, driver.faces), 0];
    say("driver-note", note);
    takeReference();
  }
  function takeReference() {
    const shown = part("reference");
    pen(shown).reset();
    if (driver.face) {
      const box = [shown.width / 2, shown.width / 2, shown.width, 0];
      paste(shown, box, warp.setReference(driver.canvas, driver.crop()));
    }
    if (video.paused) redraw();
  }
  function findDriver(thorough) {
    const name = video.srcObject ? "the camera’s picture" : "the video";
    driverMoved(true, driver.choose(find.all(driver.canvas, thorough), name));
  }
  const grab = () => fill(driver.canvas, video, LONGEST.driver, Boolean(video.srcObject));
  async function openDriver(pending, sample = false) {
    const [request, input] = [++requests, await pending];
    if (request !== requests) return feed.stop(input); // the visitor has since chosen another
    controls.camera.textContent = `Turn the camera ${input instanceof MediaStream ? "off" : "on"}`;
    await feed.open((current = input));
    if (input !== current) return;
    grab();
    findDriver(!video.srcObject);
    play(!sample || !matchMedia("(prefers-reduced-motion)").matches);
    awaitFrame();
  }
  const openSample = () => openDriver(URL.createObjectURL(files["driver.mp4"]), true);

  // The result, once for each frame of the driver that there is time for.
  async function draw() {
    const moving = photo.face && driver.face;
    const drawn = moving && (await warp.draw(driver.canvas, driver.crop(), rate));
    const [canvas, scale] = [part("result"), still.width / photo.canvas.width];
    fill(canvas, still, Infinity);
    if (drawn) paste(canvas, photo.crop(rules.WIDE).map((v, i) => (i < 3 ? v * scale : v)), drawn.picture);
    label(canvas);
    say("motion-note", !drawn?.limited ? "" : lost ? GONE : TURNED);
    canvas.dataset.frames = Number(canvas.dataset.frames ?? 0) + Boolean(drawn);
  }
  let drawing = Promise.resolve();
  function redraw() {
    const failed = (error) => say("motion-note", `The model failed: ${error.message}`);
    return (drawing = drawing.then(draw).catch(failed));
  }
  let [visible, busy, then, awaited] = [false, false, 0, 0];
  new IntersectionObserver((all) => (visible = all.at(-1).isIntersecting)).observe(form);
  async function tick(now) {
    awaitFrame(); // at once, so that a frame which comes during the work is not missed
    if (busy) return;
    if ((visible || recording) && !video.paused && video.videoWidth) {
      rate = 1 / (0.9 / rate + 0.1 * Math.min((now - then) / 1000, 0.5));
      grab();
      if (follow) {
        const next = follow(driver.canvas);
        if (next.cut || next.box.some((v, i) => Math.abs(v - driver.face[i]) > 0.01)) driver.place(next.box);
        lost = next.lost;
        if (next.cut || (!lost && warp.outshines(driver.canvas, driver.crop()))) takeReference();
      } else if (!driver.face && ++waited % SEARCH_EVERY === 0) findDriver(false);
      busy = true;
      await redraw();
      busy = false;
    }
    then = now;
  }
  function awaitFrame() {
    video.cancelVideoFrameCallback(awaited);
    awaited = video.requestVideoFrameCallback(tick);
  }
  function play(on) {
    if (on) video.play().catch(() => {}); // if the browser refuses, the button still says “Play”
    else video.pause();
    controls.play.textContent = video.paused ? "Play" : "Pause";
  }

  // A file is recorded once through, and the camera until the visitor stops it.
  async function saveVideo() {
    if (!video.srcObject) {
      video.pause();
      video.currentTime = 0;
      await new Promise((resolve) => (video.onseeked = resolve));
      grab();
    }
    recording = record(part("result"), video);
    [video.loop, controls.save.textContent] = [false, "Stop and save"];
    say("save-note", video.srcObject ? "Recording…" : "Recording, until the driver ends…");
    await redraw(); // its first frame
    play(true);
    const file = await recording.file;
    [recording, video.loop, controls.save.textContent] = [undefined, true, "Save as a video"];
    play(!video.paused);
    if (file.size) save(file, file.name);
    say("save-note", file.size ? `Saved as ${file.name}.` : "The recording stopped before its first frame.");
  }
  const cannotSave = (error) => say("save-note", `The video could not be recorded: ${error.message}`);
  controls.save.onclick = () => (recording ? recording.stop() : saveVideo().catch(cannotSave));
  // Nothing is drawn once the driver pauses, ends or is replaced, or while the tab is hidden.
  video.onpause = video.onemptied = document.onvisibilitychange = () => recording?.stop();

  // A handler whose failure is told in a note. The form is busy until the latest one has ended.
  let latest;
  const noting = (name, action) => async () => {
    form.ariaBusy = true;
    const mine = (latest = action().catch((error) => say(name, error.message)));
    await mine;
    await drawing;
    if (mine === latest) form.ariaBusy = false;
  };
  for (const [role, open] of [
    ["photo", openPhoto],
    ["driver", (file) => openDriver(feed.readable(file))],
  ]) {
    const picker = controls[`${role}-file`];
    controls[`${role}-choose`].onclick = () => picker.click();
    picker.onchange = noting(`${role}-note`, async () => {
      const [file] = picker.files;
      picker.value = ""; // so that the same file can be chosen again
      if (!file) return;
      say(`${role}-note`, `Opening ${file.name}…`);
      await open(file);
    });
  }
  controls["photo-sample"].onclick = noting("photo-note", () => openPhoto(files["photograph.png"]));
  controls["driver-sample"].onclick = noting("driver-note", openSample);
  controls.camera.onclick = noting("driver-note", async () => {
    if (video.srcObject) return openSample();
    say("driver-note", "Waiting for the camera…");
    await openDriver(feed.camera());
  });
  controls["photo-find"].onclick = findPhoto;
  controls["driver-find"].onclick = () => findDriver(true);
  controls.reference.onclick = takeReference;
  controls.play.onclick = () => play(video.paused);
  controls.sound.onchange = () => (video.muted = !controls.sound.checked);
  video.addEventListener("ended", () => video.srcObject && say("driver-note", "The camera has stopped."));
  video.addEventListener("error", () => say("driver-note", "The rest of this video cannot be read."));

  await openPhoto(files["photograph.png"]);
  await openSample().catch(() => say("driver-note", "This browser cannot play the sample clip."));
}

// The word is in the pixels, so that a copy or a recording of the result has it too.
function label(canvas) {
  const [context, size] = [pen(canvas), (canvas.width + canvas.height) / 36];
  Object.assign(context, { font: `bold ${size}px sans-serif`, fillStyle: "rgb(0 0 0 / 0.65)" });
  const width = context.measureText("synthetic").width + size;
  context.fillRect(0, canvas.height - 1.5 * size, width, 1.5 * size);
  context.fillStyle = "white";
  context.fillText("synthetic", size / 2, canvas.height - 0.4 * size);
}
