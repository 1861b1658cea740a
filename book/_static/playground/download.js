// Fetch the files whose sizes are given, and show how far that has come. Returns a Blob for each.
// `arrived` hears of every piece.
export async function download(sizes, display, arrived) {
  const [bar, text] = display.children;
  const megabytes = (bytes) => (bytes / 1e6).toFixed(1);
  const total = Object.values(sizes).reduce((sum, size) => sum + size);
  let done = 0;
  function count(bytes) {
    bar.value = (done += bytes) / total;
    text.textContent = `${megabytes(done)} of ${megabytes(total)} MB`;
    arrived();
  }
  async function file(name) {
    const response = await fetch(new URL(name, import.meta.url));
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    const [reader, chunks] = [response.body.getReader(), []];
    for (let read; !(read = await reader.read()).done; count(read.value.length)) {
      chunks.push(read.value);
    }
    return [name, new Blob(chunks, { type: response.headers.get("content-type") ?? "" })];
  }
  count(0);
  const files = Object.keys(sizes).map((name) =>
    file(name).catch((error) => {
      throw new Error(`${name} did not load (${error.message}).`);
    }),
  );
  return Object.fromEntries(await Promise.all(files));
}
