// Prints each frame's surest occlusion. Usage: node subscribe.js [ENDPOINT]
// The messages are described in docs/wire-format.md.

import { decode } from "@msgpack/msgpack";
import { Subscriber } from "zeromq";

const TYPES = { bool: Uint8Array, int8: Int8Array, int32: Int32Array, uint32: Uint32Array, float32: Float32Array };
const SIDES = { 1: "left", [-1]: "right" };

// The copy aligns the bytes. Typed arrays are little-endian on x86 and ARM, as the data is.
const array = ({ dtype, data }) => new TYPES[dtype](new Uint8Array(data).buffer);

function describe({ source, seq, contours }) {
  const [id, figure, pLeft, offsets, points] = ["id", "figure", "p_left", "offsets", "points"].map((name) =>
    array(contours[name]),
  );
  // Below 0.5, a contour is more likely texture, paint or shadow. Some presets can't tell, and send null.
  const pOcclusion = contours.p_occlusion && array(contours.p_occlusion);
  const sureness = (i) => Math.max(pLeft[i], 1 - pLeft[i]);
  let best = -1;
  for (let i = 0; i < id.length; i++) {
    if (pOcclusion && pOcclusion[i] < 0.5) continue;
    if (figure[i] !== 0 && (best < 0 || sureness(i) > sureness(best))) best = i;
  }
  const summary = `${source} ${seq}: ${id.length} contours`;
  if (best < 0) return summary;
  const [x, y] = points.subarray(2 * offsets[best]);
  const surest = `#${id[best]} from (${x.toFixed(1)}, ${y.toFixed(1)})`;
  return `${summary}; ${surest} has its ${SIDES[figure[best]]} side in front, p = ${sureness(best).toFixed(3)}`;
}

const socket = new Subscriber();
socket.connect(process.argv[2] ?? "tcp://127.0.0.1:5555");
socket.subscribe("/");
const previous = new Map();

for await (const [topicBytes, body] of socket) {
  const [topic, message] = [topicBytes.toString(), decode(body)];
  if (message.version !== 1) throw new Error(`unknown message version ${message.version}`);
  if (message.type === "end" && (message.incomplete || message.failed)) {
    console.error(message.incomplete ? `${topic} is incomplete: ${message.incomplete}` : "the graph failed");
    process.exitCode = 1;
    if (message.failed) break;
  }

  const before = previous.get(topic);
  if (before && before.run !== message.run) console.error(`${topic}: the publisher restarted`);
  else if (before && message.counter > before.counter + 1) {
    console.error(`${topic}: lost ${message.counter - before.counter - 1} messages`);
  }
  previous.set(topic, message);

  if (message.type === "labels") console.log(describe(message));
  else if (message.type === "end" && message.last) break;
}
socket.close();
