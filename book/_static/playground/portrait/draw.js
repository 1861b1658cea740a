// Warp.draw on bytes: picture(p + flow) * gain + paint. The graph's own takes several times as long.

// RGBA pixels with a bicubic column after each column, transposed. Twice, this doubles both sides.
function doubled(rgba, width, height) {
  const wider = new Uint8ClampedArray(2 * rgba.length);
  const at = (x, y, c) => rgba[4 * (y * width + Math.min(Math.max(x, 0), width - 1)) + c];
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      for (let c = 0, i = 4 * (2 * x * height + y); c < 4; c++, i++) {
        wider[i] = at(x, y, c);
        wider[i + 4 * height] = (19 * (wider[i] + at(x + 1, y, c)) - 3 * (at(x - 1, y, c) + at(x + 2, y, c))) / 32;
      }
    }
  }
  return wider;
}

// From a square ImageData to a function, which draws it from maps of (6, cells, cells) values.
// Paint is as bright as `white`, so that teeth do not glow in a dim picture.
export function painter(picture, white = 255) {
  const [side, large] = [picture.width, 2 * picture.width];
  // Bicubic fetching is sharp but slow. So it is done once, for every half pixel, and each frame
  // only interpolates between those. A canvas would blur the picture as it enlarged it.
  const fine = new Int32Array(doubled(doubled(picture.data, side, side), side, large).buffer);
  const image = new ImageData(side, side);
  const [rgba, words] = [image.data, new Int32Array(image.data.buffer)];

  return (maps) => {
    const cells = Math.sqrt(maps.length / 6);
    const [lows, shares] = [new Int32Array(side), new Float32Array(side)]; // between two cells
    for (let i = 0; i < side; i++) {
      const at = within(((i + 0.5) * cells) / side - 0.5, cells);
      [lows[i], shares[i]] = [at, at % 1];
    }
    const row = new Float32Array(6 * cells);
    for (let y = 0, out = 0; y < side; y++) {
      for (let c = 0; c < 6; c++) {
        for (let x = 0, i = (c * cells + lows[y]) * cells; x < cells; x++, i++) {
          row[6 * x + c] = mix(maps, i, cells, shares[y]);
        }
      }
      for (let x = 0; x < side; x++, out++) {
        const cell = 6 * lows[x];
        const u = within(2 * x + side * mix(row, cell, 6, shares[x]), large);
        const v = within(2 * y + side * mix(row, cell + 1, 6, shares[x]), large);
        const i = (v | 0) * large + (u | 0);
        words[out] = blend(blend(fine[i], fine[i + 1], u), blend(fine[i + large], fine[i + large + 1], u), v);
        const logGain = mix(row, cell + 2, 6, shares[x]);
        const gain = logGain ? Math.exp(Math.min(logGain, 1)) : 1;
        for (let c = 0; c < 3; c++) {
          const paint = mix(row, cell + 3 + c, 6, shares[x]);
          if (logGain || paint) rgba[4 * out + c] = gain * rgba[4 * out + c] + white * paint;
        }
      }
    }
    return image;
  };
}

const mix = (values, i, step, share) => values[i] + share * (values[i + step] - values[i]);

// Between two opaque pixels, by the fraction of `at`. Red and blue share one multiplication.
function blend(a, b, at) {
  const t = (256 * at) & 255;
  const redBlue = Math.imul(a & 0xff00ff, 256 - t) + Math.imul(b & 0xff00ff, t) + 0x800080;
  const green = (a & 0xff00) * (256 - t) + (b & 0xff00) * t + 0x8000;
  return 0xff000000 | (((redBlue & 0xff00ff00) | (green & 0xff0000)) >>> 8);
}

// A place among so many values, moved to where it has a neighbour on each side.
const within = (at, count) => (at > 0 ? Math.min(at, count - 1.001) : 0);
