// Where threads blocked, who held them up, and the longest waits.
import {code, linkButton, make, numberCell, quiet, table} from './dom.js';
import {fillByHost, withShortNames} from './findings.js';
import {duration} from './format.js';
import {Labels, shortName} from './names.js';
import {rangeAround, TimeRange} from './range.js';
import {Recording} from './recording.js';
import {SourceView} from './source.js';
import {View} from './view.js';

/** @typedef {import('./recording.js').Doc} Doc */

/** @param {Doc} row of `waits` */
function wakersText(row) {
    /** @type {Doc[]} */
    const wakers = row.wakers;
    const names =
        wakers.filter(it => it.share >= 0.05 && it.kind !== 'none')
            .map(it => `${it.comm ? `${it.comm}[${it.tid ?? '?'}]` : it.kind} ${Math.round(100 * it.share)}%`);
    return (row.lock && names.length ? 'held by ' : '') + names.join(', ');
}

/** @param {Recording} recording @param {Doc} row @param {TimeRange} range @param {View} view */
function longWaitRows(recording, row, range, view) {
    const LONG_NS = 20e6, from = range.from - recording.offset, to = range.to - recording.offset;
    /** @type {Doc[]} */
    const longest = row.idle ? [] : row.longest;
    return longest
        .filter(wait => wait.duration_ns >= LONG_NS && wait.time_ns < to && wait.time_ns + wait.duration_ns > from)
        .map(wait => make('tr', {className: 'long-wait'}, make('td', {colSpan: 2}),
                 make('td', {colSpan: 4},
                     linkButton(`${duration(wait.duration_ns)} at +${duration(wait.time_ns + recording.offset)}`,
                         () => view.visit(
                             'timeline', rangeAround(recording, wait.time_ns, wait.time_ns + wait.duration_ns))),
                     quiet(` of ${wait.comm}[${wait.tid}]`,
                         wait.chain_text &&
                             `, ${row.lock ? 'for the lock ' : ''}${
                                 withShortNames(
                                     wait.chain_text, wait.chain.map((/** @type {Doc} */ link) => link.function))}`))));
}

/** @param {Recording[]} recordings @param {TimeRange} range @param {View} view @param {SourceView} source */
export function showWaits(recordings, range, view, source) {
    const SHOWN = 12;
    fillByHost('wait-rows', recordings, recording => {
        /** @type {Doc[]} */
        const all = recording.doc.waits.rows;
        const rows =
            all.map(row => ({row, share: recording.shareIn(row, range)}))
                .filter(({row, share}) => row.blocked_ns * share > 0)
                .sort((a, b) => a.row.idle - b.row.idle || b.row.blocked_ns * b.share - a.row.blocked_ns * a.share);
        const shown = rows.slice(0, SHOWN), labels = new Labels(shown.flatMap(({row}) => row.function ?? []));
        if (recording.doc.waits.failure)
            return [make('p', {}, `The waits could not be read: ${recording.doc.waits.failure}.`)];
        if (!rows.length)
            return [make('p', {},
                recording.hasSwitches ?
                    range.isWhole ? 'No thread was blocked.' : 'None of the largest waits lies in this range.' :
                    'Blocked time was not measured.')];
        const cells =
            shown.flatMap(({
                row,
                share
            }) => [make('tr', {}, numberCell(duration(row.blocked_ns * share)),
                              numberCell(share === 1 ? row.count.toLocaleString('en') : ''),
                              make('td', {}, row.function ? code(labels.of(row.function, 46)) : 'no stack was sampled',
                                  row.idle && quiet(' idle')),
                              make('td', {}, source.link(recording, row.file, row.line)),
                              make('td', {},
                                  row.operation ? `${row.operation}${row.device ? ` on ${row.device}` : ''}` :
                                                                                  row.object && shortName(row.object, 40)),
                              make('td', {}, wakersText(row))),
                              ...longWaitRows(recording, row, range, view)]);
        return [
            !range.isWhole &&
                quiet(recording.isUndivided ? 'These are of the whole selection.' :
                                              'Times are of the range, and wakers of the whole selection.'),
            make('div', {className: 'scrolls'},
                table([' Blocked', ' Waits', 'Function', 'Line', 'On', 'Woken by'], cells)),
            rows.length > SHOWN &&
                linkButton('The flame graph has all', () => view.visit('profile', {blocked: true, zoom: ''}))
        ];
    });
}
