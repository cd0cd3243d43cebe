// Runs in the judge's sandbox, as a reporter of node's test runner. It writes what sitecustomize.py does.
import { resolve } from "node:path";
import { inspect } from "node:util";

const line = (fields) => `${JSON.stringify(fields)}\n`;
// What a test throws may be any value, and may have lost its methods on the way here.
const describe = (error) => [error?.stack, error ?? ""].find((text) => typeof text === "string") ?? inspect(error);

export default async function* report(events) {
  const open = [];
  const timesNamed = new Map();
  yield line({ event: "start" });
  for await (const { type, data } of events) {
    if (type === "test:start") open.splice(data.nesting, Infinity, { name: data.name, inside: [] });
    if (type !== "test:pass" && type !== "test:fail") continue;
    const isSkipped = [data.skip, data.todo, data.expectFailure].some((mark) => mark || mark === "");
    const status = isSkipped ? "skipped" : type === "test:pass" ? "passed" : "failed";
    const above = open.slice(0, data.nesting);
    const inside = open[data.nesting]?.inside ?? [];
    const file = (data.file ?? "").replace(/^file:\/\//, "");
    // The tests inside a test stand for it, and node calls a file in which none ran a passing test.
    const isGroup = inside.length > 0 || data.details?.type === "suite" || resolve(data.name) === file;
    const failsAlone = status === "failed" && !inside.includes("failed");
    if (isGroup && !failsAlone) continue;
    for (const test of above) test.inside.push(status);
    const name = [...above.map((test) => test.name), data.name].join(" › ");
    const times = (timesNamed.get(`${file} ${name}`) ?? 0) + 1;
    timesNamed.set(`${file} ${name}`, times);
    const unique = times > 1 ? `${name} (${times})` : name;
    const error = data.details?.error?.cause ?? data.details?.error;
    // A file that cannot be loaded has no cause here. It printed one.
    const detail = resolve(data.name) === file ? "" : describe(error).slice(0, 8000);
    yield line({ event: "result", name: unique, status: isGroup ? "error" : status, detail, file });
  }
  yield line({ event: "end" });
}
