// Prints what Chrome DevTools' trace engine finds in an export: node read-perfetto.mjs ENGINE_FOLDER FILE
import fs from 'node:fs';

globalThis.DOMRect ??= class {};
const Trace = await import(`${process.argv[2]}/models/trace/trace.js`);
const model = Trace.TraceModel.Model.createWithAllHandlers();
await model.parse(JSON.parse(fs.readFileSync(process.argv[3], 'utf8')));

for (const thread of Trace.Handlers.Threads.threadsInTrace(model.parsedTrace().data)) {
  for (const root of thread.tree.roots) {
    console.log(`${thread.name}: ${root.entry.name} [${root.children.map(child => child.entry.name)}]`);
  }
}
