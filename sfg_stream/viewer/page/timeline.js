// Where frames come from. A frame's `position` rises with time, and its `span` is the positions that can be gone to.

import { ask } from "./server.js";

export const [FIRST, LATEST] = [-1, 1e12];

export class Timeline {
  /** Whether there are no more frames to come. */
  finished = false;
  /** Whether the source sets its own pace, as a camera does. */
  live = false;

  /** A recording's positions are seconds, and a graph's count frames. `key` names it from one page load to the next. */
  constructor(source, recorded, key) {
    Object.assign(this, { source, recorded, key });
  }

  /** `direction` is "before", "after" or "newest". Gives null if there is no such frame, or none yet. */
  find(direction, position) {
    return ask("frame", { source: this.source, direction, position });
  }

  secondsOf({ position, stamp }) {
    return this.recorded ? position : stamp.sec + stamp.nanosec / 1e9;
  }
}
