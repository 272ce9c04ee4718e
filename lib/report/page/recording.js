// One host's data, decoded from what lib/report gathers. Times count in ns from the start of its window.
import {entry, hashOf, sum} from './format.js';
import {shortName} from './names.js';
import {TimeRange} from './range.js';

/**
 * @typedef {Record<string, any>} Doc a map as a query's JSON has it
 * @typedef {{tid: number, pid: number, comm: string, processComm: string, key: number, processKey: number,
 *            selected: boolean}} Thread the keys distinguish tasks that reuse an id
 * @typedef {{code: Code, file: string, line: number, inlined: boolean, library: boolean, recording?: Recording}} SourceLocation
 * @typedef {{parent: StackNode | undefined, site: SourceLocation}} StackNode
 * @typedef {{time: number, thread: Thread, node: StackNode, samples: number, ns: number}} StackTotals
 * @typedef {{start: number, end: number, owner: number, merged: boolean, busy: number, others: number,
 *            switches: number, preemptions: number}} Interval `owner` is the number of a thread or a name
 * @typedef {{cpu: number, turns: Interval[], interrupts: Interval[], known: Interval[]}} Track
 * @typedef {{start: number, end: number, label: string}} Span
 */

/**
 * Calls `readRow` until a table of zigzag LEB128 numbers in base64 is used up. Bit operators would cut them to 32 bits.
 * @template T @param {string} text @param {(next: () => number, rows: T[]) => T} readRow
 */
function readTable(text, readRow) {
    const bytes = atob(text);
    let at = 0;
    const next = () => {
        let value = 0;
        for (let scale = 1, byte = 0x80; byte >= 0x80; scale *= 0x80) {
            byte = bytes.charCodeAt(at++);
            value += (byte & 0x7f) * scale;
        }
        return value % 2 ? -(value + 1) / 2 : value / 2;
    };
    /** @type {T[]} */
    const rows = [];
    while (at < bytes.length) rows.push(readRow(next, rows));
    return rows;
}

/** @param {string} text @returns {Interval[]} */
function readIntervals(text) {
    let end = 0;
    return readTable(text, next => {
        const start = end + next(), length = next(), tag = next(), ending = tag % 4, merged = ending === 3;
        end = start + length;
        return {
            start,
            end,
            owner: Math.floor(tag / 4),
            merged,
            busy: merged ? length - next() : length,
            others: merged ? next() : 0,
            switches: merged ? next() : Number(ending > 0),
            preemptions: merged ? next() : Number(ending === 2),
        };
    });
}

/**
 * A rollup's samples are in the cell of its start. This joins the rollups of a cell, and moves them to their middle.
 * @param {Span[]} rollups @param {StackTotals[]} stackTotals @param {number} cellNs
 */
function placeRollups(rollups, stackTotals, cellNs) {
    /** @type {Map<number, Span>} */
    const cells = new Map();
    for (const rollup of rollups) entry(cells, Math.floor(rollup.start / cellNs), () => rollup).end = rollup.end;
    for (const totals of cells.size ? stackTotals : []) {
        const span = cells.get(Math.floor(totals.time / cellNs));
        if (span) totals.time = (span.start + span.end) / 2;
    }
    return [...cells.values()];
}

/** A function in a module, or with no module a frame that groups others. There is one object for each. */
export class Code {
    /** @type {Map<string, Map<string, Code>>} */
    static all = new Map();

    /** @param {string} name @param {string} module */
    constructor(name, module) {
        this.name = name;
        this.module = module;
        this.hash = '';
    }

    /** @param {string} name @param {string} [module] */
    static of(name, module = '') {
        return entry(entry(Code.all, module, () => new Map()), name, () => new Code(name, module));
    }

    /** Stands for it in a URL. */
    get id() {
        return this.hash ||= hashOf(`${this.module}\0${this.name}`);
    }
}

/** @param {string} name @returns {SourceLocation} */
export const groupFrame = name => ({code: Code.of(name), file: '', line: 0, inlined: false, library: true});

export class Recording {
    /** @param {Doc} doc */
    constructor(doc) {
        this.doc = doc;
        /** @type {string} */
        this.host = (doc.label ?? doc.window.host ?? 'this host') + (doc.role ? ` (${doc.role})` : '');
        /** @type {number} */
        this.length = doc.window.duration_ns ?? 0;
        /** Where its window starts on the axis that several hosts share. */
        this.offset = 0;
        /** @type {string[]} */
        const names = this.names =
            ['', ...doc.names].map((/** @type {string | (string | number)[]} */ name) => typeof name === 'string' ?
                    name :
                    name.map(part => typeof part === 'string' ? part : doc.pieces[part]).join(''));
        /** @type {Thread[]} */
        this.threads = readTable(doc.threads, next => ({
            tid: next(),
            pid: next(),
            comm: names[next()],
            processComm: names[next()],
            key: next(),
            processKey: next(),
            selected: next() > 0,
        }));
        /** @type {SourceLocation[]} */
        const sites = readTable(doc.sites, next => {
            const name = names[next()], module = names[next()], file = names[next()], line = next(), flags = next();
            const code = Code.of(name, module);
            return {code, file, line, inlined: (flags & 1) > 0, library: (flags & 2) > 0, recording: this};
        });
        const nodes = readTable(doc.nodes,
            (next, /** @type {StackNode[]} */ rows) => ({parent: rows[rows.length - next()], site: sites[next() - 1]}));
        let cell = 0;
        /** @type {StackTotals[]} */
        this.stackTotals = readTable(doc.samples, next => ({
            time: ((cell += next()) + 0.5) * doc.sample_cell_ns,
            thread: this.threads[next() - 1],
            node: nodes[next() - 1],
            samples: next(),
            ns: next(),
        }));
        /** By tid, with the name that each had when last sampled. */
        this.sampledThreads = new Map(this.stackTotals.map(({thread}) => [thread.tid, thread]));
        /** @type {Track[]} */
        this.lanes = doc.lanes.map((/** @type {Doc} */ track) => ({
            cpu: track.cpu,
            turns: readIntervals(track.turns),
            interrupts: readIntervals(track.interrupts),
            known: readIntervals(track.known),
        }));
        /** @param {string} text @param {(number: number) => string} label @returns {Span[]} */
        const spans = (text, label) => readTable(text, next => ({start: next(), end: next(), label: label(next())}));
        this.ranges = spans(doc.ranges, () => '');
        this.iterations = spans(doc.iterations, number => `iteration ${number}`);
        this.phases = spans(doc.phases, number => names[number]);
        this.rollups = placeRollups(spans(doc.rollups, () => ''), this.stackTotals, doc.sample_cell_ns);
        const startMs = Date.parse(doc.window.start);
        /** @type {(Span & {row: Doc})[]} */
        this.anomalies = (doc.anomalies?.rows ?? []).map((/** @type {Doc} */ row) => ({
            start: Math.max(Date.parse(row.start) - startMs, 0) * 1e6,
            end: (Date.parse(row.end) - startMs) * 1e6,
            label: [row.what, row.comm, row.function && shortName(row.function)].filter(Boolean).join(': '),
            row
        }));
        const work = readTable(doc.runtime, next => ({start: next(), end: next(), label: names[next()], kind: next()}));
        /** A JVM's work, by the label of its row. */
        this.runtime = {
            pauses: work.filter(span => span.kind < 2),
            compiler: work.filter(span => span.kind === 2),
            classes: work.filter(span => span.kind === 3)
        };
        /** @type {Map<string, Doc>} */
        this.sources = new Map((doc.sources ?? []).map((/** @type {Doc} */ file) => [file.path, file]));
    }

    get hasSwitches() {
        return this.lanes.some(track => track.known.length);
    }

    /** Whether its waits and contended lines are known only for the whole selection. */
    get isUndivided() {
        return this.doc.quality.resolution_ns > 0;
    }

    /**
 * The Unix time of a time on the shared axis, in microseconds, which a number holds exactly.
 * @param {number} time
 */
    microsecondsAt(time) {
        const [, seconds, fraction = '0'] = /^([^.]*)(\.\d+)?Z$/.exec(this.doc.window.start) ?? [];
        return Date.parse(`${seconds}Z`) * 1e3 + (Number(fraction) * 1e9 + time - this.offset) / 1e3;
    }

    get isEmpty() {
        return !this.stackTotals.length && this.lanes.every(track => !track.turns.length) ||
            !this.threads.some(thread => thread.selected);
    }

    /** @param {TimeRange} range */
    totalsIn(range) {
        const from = range.from - this.offset, to = range.to - this.offset;
        return range.isWhole ? this.stackTotals :
                               this.stackTotals.filter(totals => totals.time >= from && totals.time < to);
    }

    /**
     * How much of a row's total lies in a range, according to its `by_cell`.
     * @param {Doc} row @param {TimeRange} range
     */
    shareIn(row, range) {
        /** @type {(number | null)[]} */
        const cells = row.by_cell ?? [];
        if (range.isWhole || !cells.length || this.isUndivided) return 1;
        const from = (range.from - this.offset) / this.doc.cell_ns, to = (range.to - this.offset) / this.doc.cell_ns;
        const inside = cells.map((ns, i) => (ns ?? 0) * Math.max(Math.min(to, i + 1) - Math.max(from, i), 0));
        return sum(inside, Number) / sum(cells, Number) || 0;
    }
}

/**
 * Aligns the hosts by their wall clocks, and returns the total length.
 * @param {Recording[]} recordings
 */
export function align(recordings) {
    const timed = recordings.filter(recording => recording.doc.window.start);
    const starts = timed.map(({doc}) => Date.parse(doc.window.start) * 1e6 - (doc.clock_offset_ns ?? 0));
    timed.forEach((recording, i) => recording.offset = starts[i] - Math.min(...starts));
    return Math.max(1, ...timed.map(recording => recording.offset + recording.length));
}

/** The innermost location of a stack that passes a test, or else the leaf.
 * @param {StackNode} leaf @param {(site: SourceLocation) => boolean} test */
export function innermost(leaf, test) {
    for (let node = /** @type {StackNode | undefined} */ (leaf); node; node = node.parent)
        if (test(node.site)) return node.site;
    return leaf.site;
}

/** @param {Thread} thread */
export const threadName = thread => thread.tid ? `${thread.comm}[${thread.tid}]` : thread.comm || 'a hidden task';
