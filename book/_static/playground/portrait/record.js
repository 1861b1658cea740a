// Record a canvas as it changes, in the browser's own encoder.

// Returns `stop`, and a promise of the file. A driver that is a file brings its sound.
export function record(canvas, video) {
  const driver = video.srcObject ? undefined : video.captureStream?.(); // Safari has no such stream
  const stream = new MediaStream([...canvas.captureStream().getTracks(), ...(driver?.getAudioTracks() ?? [])]);
  const type = ["webm", "mp4"].find((each) => MediaRecorder.isTypeSupported(`video/${each}`));
  const recorder = new MediaRecorder(stream, { mimeType: `video/${type}`, videoBitsPerSecond: 4e6 });
  const file = new Promise((resolve) => {
    recorder.ondataavailable = ({ data }) => {
      for (const each of [stream, driver]) each?.getTracks().forEach((track) => track.stop());
      resolve(new File([data], `synthetic.${type}`, { type: `video/${type}` }));
    };
  });
  recorder.start();
  return { stop: () => recorder.stop(), file };
}
