// Where frames come from. A frame's `position` rises with time; `after` and `before` give null at either end.

import { ask } from "./server.js";

const HISTORY_BYTES = 64e6;

export class Recording {
  live = false;
  start = 0;

  constructor(source, duration) {
    this.source = source;
    this.end = duration;
  }

  after(position) {
    return ask("frame", { source: this.source, direction: "after", position });
  }

  before(position) {
    return ask("frame", { source: this.source, direction: "before", position });
  }
}

/** A running graph. The latest frames that were shown are kept, to go back through. */
export class Stream {
  live = true;
  #kept = [];
  #bytes = 0;

  constructor(source) {
    this.source = source;
  }

  get start() {
    return this.#kept[0]?.position ?? 0;
  }

  get end() {
    return this.#kept.at(-1)?.position ?? 0;
  }

  async newest() {
    const frame = await ask("frame", { source: this.source, direction: "after", position: this.end });
    if (frame && frame.position > this.end) {
      frame.contours.points = Float32Array.from(frame.contours.points);
      this.#kept.push(frame);
      this.#bytes += sizeOf(frame);
      while (this.#bytes > HISTORY_BYTES && this.#kept.length > 1) this.#bytes -= sizeOf(this.#kept.shift());
    }
    return frame;
  }

  async after(position) {
    return this.#kept.find((frame) => frame.position > position) ?? null;
  }

  async before(position) {
    return this.#kept.findLast((frame) => frame.position < position) ?? null;
  }
}

const sizeOf = (frame) => frame.jpeg.length + frame.contours.points.byteLength + 100 * frame.contours.id.length;
