// Hot lines in the selected range, of all threads together or by process and thread.
import {byId, fill, linkButton, make, numberCell, quiet, table} from './dom.js';
import {counted, duration, entry, heaviestFirst, percent, sum, whenChanged} from './format.js';
import {Labels} from './names.js';
import {TimeRange} from './range.js';
import {innermost, Recording} from './recording.js';
import {SourceView} from './source.js';
import {View} from './view.js';

/** @typedef {import('./recording.js').SourceLocation} SourceLocation */
/** @typedef {import('./recording.js').StackTotals} StackTotals */

/** @typedef {{label: string, site?: SourceLocation, ns: number, samples: number, parts: Map<unknown, Group>}} Group */

export class HotLines {
    static SHOWN = 10;

    /** @param {View} view @param {SourceView} source */
    constructor(view, source) {
        this.view = view;
        this.source = source;
        /** @type {SourceLocation | undefined} */
        this.hottest = undefined;
        this.hasNewTimes = false;
        fill(byId('line-tools'), view.checkbox('own', 'Charge library code to the line that called it'),
            view.checkbox('threads', 'By thread'));
        this.drawIfChanged = whenChanged((/** @type {Recording[]} */ recordings, /** @type {TimeRange} */ range,
                                             /** @type {unknown[]} */..._) => this.drawAll(recordings, range));
    }

    /**
     * As in `top --by line`, with or without `--own-code`.
     * @param {StackTotals} totals
     */
    locationOf({node}) {
        return this.view.get('own') ? innermost(node, site => !site.library && !site.code.name.endsWith('@plt')) :
                                      node.site;
    }

    /** @param {Recording} recording @param {TimeRange} range */
    group(recording, range) {
        /** @param {string} label @param {SourceLocation} [site] @returns {Group} */
        const groupOf = (label, site) => ({label, site, ns: 0, samples: 0, parts: new Map()});
        const host = groupOf(`host ${recording.host}`), byThread = this.view.get('threads');
        /** @type {Map<SourceLocation, unknown>} */
        const keys = new Map();
        for (const totals of recording.totalsIn(range)) {
            const {thread: it} = totals, site = this.locationOf(totals), groups = [host];
            if (byThread) {
                const process = entry(host.parts, it.processKey, () => groupOf(''));
                const thread = entry(process.parts, it.key, () => groupOf(''));
                // The totals are in time order, so a thread ends up with its latest name.
                process.label = `process ${it.pid || '?'} ${it.processComm}`;
                thread.label = `thread ${it.tid || '?'} ${it.comm}`;
                groups.push(process, thread);
            }
            const key = entry(keys, site, () => site.file ? `${site.line}:${site.file}` : site.code);
            const line = entry(groups[groups.length - 1].parts, key, () => groupOf('', site));
            for (const group of [...groups, line, entry(line.parts, site.code, () => groupOf('', site))]) {
                group.ns += totals.ns;
                group.samples += totals.samples;
            }
        }
        return host;
    }

    /**
     * @param {Recording} recording
     * @param {Group} group
     * @param {number} total
     * @param {boolean} open
     * @returns {HTMLElement}
     */
    draw(recording, group, total, open) {
        const {ns} = group, parts = heaviestFirst(group.parts), list = parts[0]?.site ? table([], []) : make('div');
        let shown = 0;
        const more = make('button', {className: 'link quiet', onclick: () => showMore(5 * HotLines.SHOWN)});
        const showMore = (/** @type {number} */ count) => {
            const next = parts.slice(shown, shown + count),
                  labels = new Labels(next.flatMap(part => part.site ? [...part.parts.values()] : [])
                                          .flatMap(it => it.site?.code.name ?? []));
            list.append(...next.map((part, i) => part.site ?
                    this.row(recording, part, total, labels) :
                    this.draw(recording, part, total, open && shown + i < 2 && part.ns >= 0.02 * total)));
            shown += count;
            more.hidden = shown >= parts.length;
            fill(more, `${parts.length - shown} more…`);
        };
        const details = make('details', {open, ontoggle: () => shown || showMore(HotLines.SHOWN)},
            make('summary', {}, make('b', {}, group.label), ' ',
                quiet(`${percent(ns / total)}, ${counted(group.samples, 'sample')}`)),
            list, more);
        if (open) showMore(this.view.get('threads') ? HotLines.SHOWN : 2 * HotLines.SHOWN);
        return details;
    }

    /** A line, with the function that has most of its time.
     * @param {Recording} recording @param {Group} group @param {number} total @param {Labels} labels */
    row(recording, {ns, parts}, total, labels) {
        const [hottest] = heaviestFirst(parts), {code, file, line} = /** @type {SourceLocation} */ (hottest.site);
        return make('tr', {}, numberCell(percent(ns / total)), numberCell(duration(ns)),
            make('td', {}, this.source.link(recording, file, line) || quiet(code.module)),
            make('td', {className: 'name'},
                linkButton(labels.of(code.name, 26), () => this.view.visit('functions', {function: code.id})),
                hottest.ns < 0.95 * ns && quiet(' and others')));
    }

    /** @param {Recording[]} recordings @param {TimeRange} range */
    show(recordings, range) {
        this.hasNewTimes = false;
        this.drawIfChanged(
            recordings, range, range.from, range.to, Labels.isFull, this.view.get('own'), this.view.get('threads'));
        this.source.show(recordings, this.hottest, this.hasNewTimes);
    }

    /** @param {Recording[]} recordings @param {TimeRange} range */
    drawAll(recordings, range) {
        const hosts = recordings.map(recording => this.group(recording, range)), total = sum(hosts, host => host.ns);
        fill(byId('line-groups'),
            ...total ? hosts.map((host, i) => this.draw(recordings[i], host, total, true)) :
                       [quiet('No sample lies in this range.')]);
        this.source.timesOf = (recording, file) => {
            const byLine = new Map();
            for (const totals of recording.totalsIn(range)) {
                const site = this.locationOf(totals);
                if (site.file === file) entry(byLine, site.line, () => ({ns: 0})).ns += totals.ns;
            }
            return {byLine, total};
        };
        /** @type {Map<SourceLocation, {site: SourceLocation, ns: number}>} */
        const sites = new Map();
        for (const recording of recordings) {
            for (const totals of recording.totalsIn(range)) {
                const site = this.locationOf(totals);
                if (recording.sources.get(site.file)?.lines?.length)
                    entry(sites, site, () => ({site, ns: 0})).ns += totals.ns;
            }
        }
        this.hottest = heaviestFirst(sites)[0]?.site;
        this.hasNewTimes = true;
    }
}
