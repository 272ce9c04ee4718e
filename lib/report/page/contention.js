// Each contended cache line, drawn as its 64 bytes with their fields, readers and writers.
import {code, make, numberCell, printable, quiet, table} from './dom.js';
import {fillByHost, noContentionText, sharingText} from './findings.js';
import {counted, duration, entry, percent} from './format.js';
import {Labels} from './names.js';
import {TimeRange} from './range.js';
import {Recording, threadName} from './recording.js';
import {SourceView} from './source.js';

/** @typedef {import('./recording.js').Doc} Doc */

const LINE_BYTES = 64;

/** @param {Doc} access */
const bytesOf = access => ({from: access.offset, to: Math.min(access.offset + (access.size || 1), LINE_BYTES)});

/**
 * Fields that overlap, as those of a union do, get rows of their own.
 * @param {Doc[]} accesses
 */
function fieldCells(accesses) {
    /** @type {Map<string, {from: number, to: number}>} */
    const fields = new Map();
    for (const access of accesses) {
        const {from, to} = bytesOf(access), name = access.field ?? access.symbol;
        const field = name ? entry(fields, name, () => ({from, to})) : {from, to};
        Object.assign(field, {from: Math.min(field.from, from), to: Math.max(field.to, to)});
    }
    return [...fields]
        .sort((a, b) => a[1].from - b[1].from)
        .map(([name, {from, to}]) => make('span',
                 {className: 'field', title: printable(name), style: {gridColumn: `${from + 2} / ${to + 2}`}}, name));
}

/** @param {Recording} recording @param {Doc[]} accesses */
function threadCells(recording, accesses) {
    const THREADS_DRAWN = 16;
    /** @type {Map<number, string[]>} */
    const threads = new Map();
    for (const access of accesses) {
        for (const tid of access.tids) {
            const bytes = entry(threads, tid, () => Array(LINE_BYTES).fill(''));
            for (let {from: at, to} = bytesOf(access); at < to; at++)
                bytes[at] = access.write || bytes[at] === 'W' ? 'W' : 'r';
        }
    }
    const cells = [...threads].slice(0, THREADS_DRAWN).flatMap(([tid, bytes]) => {
        const thread = recording.sampledThreads.get(tid);
        return [
            make('span', {style: {gridColumn: 1}}, thread ? threadName(thread) : `thread ${tid}`),
            ...bytes.map(use => make('span', {className: `byte ${use === 'W' ? 'written' : use && 'read'}`}, use))
        ];
    });
    const rest = threads.size - THREADS_DRAWN;
    return rest > 0 ? [...cells, make('span', {}, `and ${counted(rest, 'more thread')}`)] : cells;
}

/** @param {Recording} recording @param {Doc[]} accesses @param {SourceView} source */
function accessTable(recording, accesses, source) {
    const ACCESSES_SHOWN = 16, weight = (/** @type {Doc} */ it) => it.samples + it.watch_hits + it.hitm;
    const shown = [...accesses].sort((a, b) => weight(b) - weight(a)).slice(0, ACCESSES_SHOWN);
    const some = (/** @type {number[]} */ ids) => ids.slice(0, 4).join(', ') + (ids.length > 4 ? ', …' : '');
    const hasHitm = accesses.some(it => it.hitm), labels = new Labels(shown.map(it => it.function));
    const rows = accesses.filter(it => shown.includes(it)).map(it => {
        const kind = [it.atomic && 'atomic', it.write ? 'write' : 'read', it.inferred && '(inferred)'];
        return make('tr', {}, numberCell(`${it.offset}`), numberCell(`${it.size || '?'}`),
            make('td', {}, kind.filter(Boolean).join(' ')), make('td', {}, code(it.field ?? it.symbol ?? '')),
            numberCell(it.samples.toLocaleString('en')), hasHitm && numberCell(`${it.hitm}`),
            make('td', {}, some(it.tids)), make('td', {}, some(it.cpus)),
            make('td', {}, source.link(recording, it.file, it.line)), make('td', {}, code(labels.of(it.function, 40))));
    });
    const counts = hasHitm ? [' Samples', ' HITM'] : [' Samples'];
    return make('div', {className: 'scrolls'},
        table([' Offset', ' Size', 'Access', 'Field', ...counts, 'Threads', 'CPUs', 'Line', 'Function'], rows),
        accesses.length > shown.length &&
            quiet(`and ${counted(accesses.length - shown.length, 'rarer access', 'rarer accesses')}`));
}

/** @param {Recording} recording @param {Doc} line @param {TimeRange} range @param {SourceView} source */
function cacheLine(recording, line, range, source) {
    const place = line.lines > 1 ? `about ${line.lines} lines from ${line.address}` : `the line at ${line.address}`;
    const cost = line.stall_ns === null ?
        `${line.hitm} HITM, and ${percent(line.share)} of the sampled loads and stores.` :
        `${percent(line.share)} of the CPU time (${duration(line.stall_ns)}) is at its accesses.`;
    const loss = `Without it, the same work would take ${percent(line.loss_low)} to ${percent(line.loss_high)} less.`;
    const part = `About ${
        percent(
            recording.shareIn(line, range))} of that is in the range; the other figures are for the whole selection.`;
    const offsets = Array.from({length: LINE_BYTES / 8},
        (_, i) => make('span', {className: 'offset', style: {gridColumn: `${8 * i + 2} / span 8`}}, `${8 * i}`));
    return make('article', {className: 'cache-line'},
        make('h3', {}, ...sharingText(line), quiet(`, in ${place}, by the ${line.method} method`)),
        make('p', {}, cost, line.loss_high !== null && ` ${loss}`,
            !range.isWhole && ` ${recording.isUndivided ? 'These figures are for the whole selection.' : part}`),
        make('div', {className: 'scrolls'},
            make('div', {className: 'bytes'}, make('span', {className: 'offset'}, 'W writes, r reads'), ...offsets,
                ...fieldCells(line.accesses), ...threadCells(recording, line.accesses))),
        accessTable(recording, line.accesses, source), make('p', {}, line.advice));
}

/** @param {Recording[]} recordings @param {TimeRange} range @param {SourceView} source */
export function showContention(recordings, range, source) {
    fillByHost('cache-lines', recordings, recording => {
        const {contention} = recording.doc;
        /** @type {Doc[]} */
        const lines = contention.rows.filter((/** @type {Doc} */ line) => recording.shareIn(line, range) > 0);
        const outside = contention.rows.length - lines.length, beyond = contention.row_count - contention.rows.length;
        return [
            ...lines.map(line => cacheLine(recording, line, range, source)),
            !contention.rows.length && make('p', {}, noContentionText(recording)),
            outside > 0 &&
                make('p', {},
                    `${counted(outside, 'contended line has', 'contended lines have')} no time in this range.`),
            beyond > 0 &&
                make('p', {},
                    `${counted(beyond, 'less contended line is', 'less contended lines are')} not in the report.`)
        ];
    });
}
