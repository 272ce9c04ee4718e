// The stacks of both sides of a comparison, scaled so that each function's own time is that of the comparison's table.
import {firstAfter} from './cpu_tracks.js';
import {duration, entry, heaviestFirst, signed} from './format.js';
import {functionRows} from './functions.js';
import {Code, Recording} from './recording.js';
import {selfFrame, stacksOf} from './stacks.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {import('./recording.js').Doc} Doc */
/** @typedef {import('./recording.js').SourceLocation} SourceLocation */
/** @typedef {import('./stacks.js').Stack} Stack */

/**
 * The stacks, averaged over the iterations that the comparison used.
 * @param {Recording} recording @param {Doc} side
 */
function meanStacks(recording, side) {
    const used = recording.iterations.filter((_, i) => !side.iterations[i]?.left_out),
          slack = recording.doc.sample_cell_ns;
    const stackTotals =
        recording.stackTotals.filter(({time}) => used[firstAfter(used, time - slack)]?.start <= time + slack);
    return stacksOf(stackTotals, false).map(({frames, ns}) => ({frames, ns: ns / used.length}));
}

/**
 * The name under which `compare` matches a function. It has all of a binary's unnamed code as one.
 * @param {Code} code
 */
const comparedName = ({name, module}) => name.startsWith(`${module}+0x`) ? `[unnamed code in ${module}]` : name;

export class Difference {
    /** @param {Doc} comparison @param {Recording[]} sides */
    constructor(comparison, sides) {
        /** A function has a row for each benchmark.
         * @type {Map<string, {times: number[], tested: number[]}>} */
        this.rows = new Map();
        for (const row of comparison.rows) {
            const sums = entry(this.rows, row.function, () => ({times: [0, 0], tested: [0, 0]}));
            [row.base_ns ?? 0, row.candidate_ns ?? 0].forEach((ns, side) => {
                sums.times[side] += ns;
                sums.tested[side] += row.significant ? ns : 0;
            });
        }
        const means = sides.map((side, index) => meanStacks(side, comparison[index ? 'candidate' : 'base']));
        this.functions = means.map(stacks => [...functionRows(stacks).values()]);
        const [before, after] = this.functions.map(rows => new Set(rows.map(row => row.code.module)));
        /** The sides may have programs or libraries of different names, whose functions match by name alone. */
        this.sharedModules = new Set([...before].filter(module => after.has(module)));
        this.stacks = means.flatMap((stacks, side) => this.scale(stacks, side));
    }

    /** @param {Stack[]} stacks @param {number} side @returns {Stack[]} */
    scale(stacks, side) {
        /** @type {Map<string, {ns: number}>} */
        const own = new Map();
        for (const stack of stacks) entry(own, comparedName(selfFrame(stack).code), () => ({ns: 0})).ns += stack.ns;
        /** @type {Map<SourceLocation, SourceLocation>} */
        const common = new Map();
        const commonFrame = (/** @type {SourceLocation} */ site) => entry(common, site, () => ({
            ...site,
            code: Code.of(comparedName(site.code), this.sharedModules.has(site.code.module) ? site.code.module : '')
        }));
        return stacks.map(stack => {
            const name = comparedName(selfFrame(stack).code), row = this.rows.get(name),
                  part = stack.ns / (own.get(name)?.ns || 1);
            const ns = row ? part * row.times[side] : stack.ns, tested = part * (row?.tested[side] ?? 0);
            const frames = stack.frames.map(commonFrame);
            return side ? {frames, ns, tested} : {frames, ns: 0, before: ns, tested: -tested};
        });
    }

    /** @param {Doc} row of the comparison @param {number} side */
    hottestLine(row, side) {
        const [largest] =
            this.functions[side].filter(({code}) => code.name === row.function).sort((a, b) => b.self - a.self);
        return largest && heaviestFirst(largest.sites)[0]?.site;
    }

    /** @param {SourceLocation} site @returns {Child[]} */
    remarksOn({code}) {
        const row = this.rows.get(code.name);
        return row ?
            [
                `; its own time, from all callers, ${signed(row.times[1] - row.times[0], duration)}`,
                row.tested.every(ns => !ns) && ' (not significant)'
            ] :
            [];
    }
}
