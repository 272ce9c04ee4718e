// Stacks as a tree, and where a flame graph places its frames.
import {counted, entry, heaviestFirst, sum} from './format.js';
import {Code, groupFrame} from './recording.js';

/** @typedef {import('./recording.js').SourceLocation} SourceLocation */
/** @typedef {import('./stacks.js').Stack} Stack */

/**
 * @typedef {{site: SourceLocation, ns: number, before: number, tested: number, parent?: Frame,
 *            children?: Map<Code, Frame>, skipped?: number}} Frame one with `skipped` is a block of its parent's
 *     callees, after so many larger ones
 * @typedef {{frame: Frame, depth: number, left: number, width: number}} PlacedFrame
 */

/**
 * In a differential graph, a frame that only the base has still gets a width.
 * @param {Frame} frame
 */
export const sizeOf = frame => frame.ns + frame.before;

/** @param {Frame} frame */
export const calleesOf = frame => [...frame.children?.values() ?? []].sort((a, b) => sizeOf(b) - sizeOf(a));

/** @param {Stack[]} stacks @param {boolean} isInverted */
export function callTree(stacks, isInverted) {
    /** @type {Frame} */
    const root = {site: groupFrame('all'), ns: 0, before: 0, tested: 0};
    for (const {frames, ns, before = 0, tested = 0} of stacks) {
        for (let depth = 0, frame = root;; depth++) {
            frame.ns += ns;
            frame.before += before;
            frame.tested += tested;
            if (depth === frames.length) break;
            const site = frames[isInverted ? frames.length - 1 - depth : depth],
                  children = frame.children ??= new Map();
            const parent = frame;
            frame = children.get(site.code);
            if (!frame) children.set(site.code, frame = {site, parent, ns: 0, before: 0, tested: 0});
        }
    }
    return root;
}

/** @param {Frame} parent @param {number} skipped @returns {Frame} */
function blockOf(parent, skipped) {
    const small = calleesOf(parent).slice(skipped);
    return {
        site: groupFrame(`${counted(small.length, 'smaller frame')}`),
        parent,
        skipped,
        ns: sum(small, it => it.ns),
        before: sum(small, it => it.before),
        tested: sum(small, it => it.tested),
        children: new Map(small.map(it => [it.site.code, it]))
    };
}

/**
 * Names a frame for the URL.
 * @param {Frame} frame
 */
export function pathOf(frame) {
    const steps = [];
    for (let at = frame; at.parent; at = at.parent)
        steps.unshift(at.skipped === undefined ? at.site.code.id : `_${at.skipped}`);
    return steps.join('.');
}

/**
 * The frames from the root along a path, as far as the tree has them.
 * @param {Frame} root @param {string} path
 */
export function framesAlong(root, path) {
    const line = [root];
    for (const step of path ? path.split('.') : []) {
        const frame = line[line.length - 1];
        const next = step[0] === '_' ? blockOf(frame, Number(step.slice(1))) :
                                       calleesOf(frame).find(it => it.site.code.id === step);
        if (!next || !sizeOf(next)) break;
        line.push(next);
    }
    return line;
}

/**
 * Positions the frames under the last of `line`. Callees that are too narrow become one block. A block that is zoomed
 * always shows some of its own, so that every frame can be reached.
 * @param {Frame[]} line @returns {PlacedFrame[]} by depth, and then from the left
 */
export function placeFrames(line) {
    const NARROWEST = 0.003, LEAST_OF_BLOCK = 100, zoomed = line[line.length - 1], whole = sizeOf(zoomed);
    const placed = line.map((frame, depth) => ({frame, depth, left: 0, width: 1}));
    for (let i = line.length - 1; i < placed.length; i++) {
        const {frame, depth, width: room} = placed[i], isBlock = frame.skipped !== undefined;
        if (isBlock && frame !== zoomed) continue;
        const callees = calleesOf(frame);
        const shown =
            callees.filter((it, index) => sizeOf(it) / whole >= NARROWEST || (isBlock && index < LEAST_OF_BLOCK));
        if (shown.length < callees.length && room >= NARROWEST)
            shown.push(blockOf(isBlock ? frame.parent ?? frame : frame, (frame.skipped ?? 0) + shown.length));
        let {left} = placed[i];
        for (const callee of shown) {
            placed.push({frame: callee, depth: depth + 1, left, width: sizeOf(callee) / whole});
            left += sizeOf(callee) / whole;
        }
    }
    return placed;
}

/**
 * Each function's largest frame, and its total, in which recursion counts once.
 * @param {Frame} root @param {(code: Code) => boolean} isWanted
 */
export function findFrames(root, isWanted) {
    /** @type {Map<Code, {frame: Frame, ns: number, open: number}>} */
    const found = new Map();
    /** The frames that are, or have under them, a wanted one.
     * @type {Set<Frame>} */
    const holders = new Set();
    let ns = 0;
    /** @param {Frame} frame @param {boolean} isUnder */
    const visit = (frame, isUnder) => {
        const {code} = frame.site;
        const match =
            frame !== root && isWanted(code) ? entry(found, code, () => ({frame, ns: 0, open: 0})) : undefined;
        if (match) {
            match.ns += match.open++ ? 0 : sizeOf(frame);
            match.frame = sizeOf(frame) > sizeOf(match.frame) ? frame : match.frame;
            ns += isUnder ? 0 : sizeOf(frame);
            for (let at = /** @type {Frame | undefined} */ (frame); at && !holders.has(at); at = at.parent)
                holders.add(at);
        }
        frame.children?.forEach(callee => visit(callee, isUnder || Boolean(match)));
        if (match) match.open--;
    };
    visit(root, false);
    return {matches: heaviestFirst(found), holders, ns};
}
