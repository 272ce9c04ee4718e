// The stacks of CPU time and of blocked time in a range.
import {entry, heaviestFirst, sum} from './format.js';
import {TimeRange} from './range.js';
import {Code, groupFrame, Recording} from './recording.js';

/** @typedef {import('./recording.js').Doc} Doc */
/** @typedef {import('./recording.js').SourceLocation} SourceLocation */
/** @typedef {import('./recording.js').StackNode} StackNode */
/** @typedef {import('./recording.js').StackTotals} StackTotals */

/**
 * @typedef {{frames: SourceLocation[], ns: number, before?: number, tested?: number}} Stack outermost first. In a
 *     comparison, `before` is the base's time, and `tested` its part of a significant change
 */

/**
 * Adds up the totals by stack, and optionally by process.
 * @param {StackTotals[]} stackTotals @param {boolean} byProcess @returns {Stack[]}
 */
export function stacksOf(stackTotals, byProcess) {
    /** @type {Map<string, Map<StackNode, {ns: number}>>} */
    const processes = new Map();
    for (const {thread, node, ns} of stackTotals)
        entry(entry(processes, byProcess ? thread.processComm : '', () => new Map()), node, () => ({ns: 0})).ns += ns;
    return [...processes].flatMap(([name, nodes]) => [...nodes].map(([leaf, {ns}]) => {
        /** @type {SourceLocation[]} */
        const frames = [];
        for (let node = /** @type {StackNode | undefined} */ (leaf); node; node = node.parent) frames.push(node.site);
        if (byProcess) frames.push(groupFrame(name));
        return {frames: frames.reverse(), ns};
    }));
}

/**
 * The frame that has a stack's self time, as in `top`: the innermost that is not inlined.
 * @param {Stack} stack
 */
export function selfFrame({frames}) {
    let at = frames.length - 1;
    while (at > 0 && frames[at].inlined) at--;
    return frames[at];
}

/**
 * Ignores a small share, such as a launcher's few samples before its exec.
 * @param {Recording} recording
 */
function hasSeveralPrograms({stackTotals}) {
    const programs = new Map();
    stackTotals.forEach(({thread, ns}) => entry(programs, thread.processComm, () => ({ns: 0})).ns += ns);
    return heaviestFirst(programs)[0]?.ns < 0.98 * sum(stackTotals, totals => totals.ns);
}

/**
 * Joins the stacks of several hosts, each under its name.
 * @param {Recording[]} recordings @param {(recording: Recording) => Stack[]} stacksIn
 */
export function stacksByHost(recordings, stacksIn) {
    return recordings.flatMap(recording => {
        const stacks = stacksIn(recording), host = groupFrame(recording.host);
        if (recordings.length > 1) stacks.forEach(stack => stack.frames.unshift(host));
        return stacks;
    });
}

/** @param {Recording[]} recordings @param {TimeRange} range */
export const cpuStacks = (recordings, range) =>
    stacksByHost(recordings, recording => stacksOf(recording.totalsIn(range), hasSeveralPrograms(recording)));

/** @param {Recording} recording @param {TimeRange} range @param {boolean} withIdle @returns {Stack[]} */
export function blockedStacks(recording, range, withIdle) {
    /** @type {Doc[]} */
    const rows = recording.doc.waits.rows;
    const stacks = rows.filter(row => withIdle || !row.idle).map(row => {
        /** @type {string[]} */
        const names = row.stack;
        const frames = names.map(
            (name, i) =>
                ({code: Code.of(name, row.modules[i]), file: '', line: 0, inlined: false, library: row.libraries[i]}));
        return {
            frames: [
                ...frames.reverse(), groupFrame(`[${row.function ? row.object ?? 'blocked' : 'no stack was sampled'}]`)
            ],
            ns: row.blocked_ns * recording.shareIn(row, range)
        };
    });
    return stacks.filter(stack => stack.ns > 0);
}
