// Loads a trace in Perfetto's trace processor, and prints the text in each row of a query.
// Usage: node trace_query.js FOLDER TRACE SQL, where FOLDER has engine_bundle.js and trace_processor.wasm.
const fs = require('fs'), path = require('path'), vm = require('vm');
const [folder, trace, sql] = process.argv.slice(2);

function varint(number) {
    return number < 128 ? [number] : [number % 128 | 128, ...varint(Math.floor(number / 128))];
}

function field(id, value) {
    if (typeof value === 'number') return Buffer.from([...varint(id * 8), ...varint(value)]);
    return Buffer.concat([Buffer.from([...varint(id * 8 + 2), ...varint(value.length)]), value]);
}

// The fields of that number which have a length.
function parts(message, id) {
    const found = [];
    let at = 0;
    const number = () => message[at] < 128 ? message[at++] : message[at++] % 128 + 128 * number();
    while (at < message.length) {
        const tag = number(), size = number();
        if (tag % 8 === 2 && tag >> 3 === id) found.push(message.subarray(at, at + size));
        at += tag % 8 === 2 ? size : 0;
    }
    return found;
}

// The engine expects to be a web worker.
Object.assign(globalThis, {
    self: globalThis,
    location: {href: ''},
    importScripts() {},
    XMLHttpRequest: class {
        open(_, name) {
            this.response = fs.readFileSync(path.join(folder, name));
        } send() {}
    },
});
vm.runInThisContext(fs.readFileSync(path.join(folder, 'engine_bundle.js'), 'utf8'));

setTimeout(() => {
    const replies = [], port = {postMessage: data => replies.push(data)};
    globalThis.onmessage({data: port});
    const requests = [[1, field(101, fs.readFileSync(trace))], [2], [3, field(103, field(1, Buffer.from(sql)))]];
    requests.forEach(([method, ...rest], i) =>
                         port.onmessage({data: field(1, Buffer.concat([field(1, i), field(2, method), ...rest]))}));
    for (const reply of parts(Buffer.concat(replies), 1)) {
        const results = parts(reply, 203),
              errors = [...parts(reply, 201).flatMap(it => parts(it, 2)), ...results.flatMap(it => parts(it, 2))];
        if (errors.join('')) throw new Error(errors.join('; '));
        for (const cells of results.flatMap(it => parts(it, 3)).flatMap(it => parts(it, 5)))
            process.stdout.write(cells.toString().replaceAll('\0', '\n'));
    }
});
