// Hot lines in the selected range, by host, process and thread.

/** @typedef {{label: string, site?: SourceLocation, ns: number, samples: number, parts: Map<unknown, Group>}} Group */

class HotLines {
    static SHOWN = 10;

    /** @param {SourceView} source */
    constructor(source) {
        this.source = source;
        this.ownCode = /** @type {HTMLInputElement} */ (byId('own-code'));
    }

    /**
     * As in `top --by line`, with or without `--own-code`.
     * @param {StackTotals} totals
     */
    locationOf({node}) {
        return this.ownCode.checked ? innermost(node, site => !site.library && !site.name.endsWith('@plt')) : node.site;
    }

    /** @param {Recording} recording @param {TimeRange} range */
    group(recording, range) {
        /** @param {string} label @param {SourceLocation} [site] @returns {Group} */
        const groupOf = (label, site) => ({label, site, ns: 0, samples: 0, parts: new Map()});
        const host = groupOf(`host ${recording.host}`);
        for (const totals of recording.totalsIn(range)) {
            const {thread: it} = totals, site = this.locationOf(totals);
            const process = entry(host.parts, it.processKey, () => groupOf(''));
            const thread = entry(process.parts, it.key, () => groupOf(''));
            // The totals are in time order, so a thread ends up with its latest name.
            process.label = `process ${it.pid || '?'} ${it.processComm}`;
            thread.label = `thread ${it.tid || '?'} ${it.comm}`;
            const key = site.file ? `${site.line}:${site.file}` : `${site.module}\0${site.name}`;
            for (const group of [host, process, thread, entry(thread.parts, key, () => groupOf('', site))]) {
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
        const {site, ns} = group;
        if (site) {
            return make('tr', {}, numberCell(percent(ns / total)), numberCell(duration(ns)),
                make('td', {}, this.source.link(recording, site.file, site.line) || quiet(site.module)),
                make('td', {title: printable(site.name)}, code(site.name)));
        }
        const parts = heaviestFirst(group.parts), list = parts[0]?.site ? table([], []) : make('div');
        let shown = 0;
        const more = make('button', {className: 'link quiet', onclick: () => showMore(5 * HotLines.SHOWN)});
        const showMore = (/** @type {number} */ count) => {
            list.append(...parts.slice(shown, shown + count)
                            .map((part, i) => this.draw(
                                     recording, part, total, open && shown + i < 2 && part.ns >= 0.02 * total)));
            shown += count;
            more.hidden = shown >= parts.length;
            fill(more, `${parts.length - shown} more…`);
        };
        const details = make('details', {open, ontoggle: () => shown || showMore(HotLines.SHOWN)},
            make('summary', {}, make('b', {}, group.label), ' ',
                quiet(`${percent(ns / total)}, ${counted(group.samples, 'sample')}`)),
            list, more);
        if (open) showMore(HotLines.SHOWN);
        return details;
    }

    /** @param {Recording[]} recordings @param {TimeRange} range */
    show(recordings, range) {
        this.ownCode.onchange = () => this.show(recordings, range);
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
        if (this.source.place && recordings.includes(this.source.place.recording))
            this.source.draw();
        else
            this.openHottest(recordings);
    }

    /** @param {Recording[]} recordings */
    openHottest(recordings) {
        /** @type {Map<SourceLocation, {recording: Recording, site: SourceLocation, ns: number}>} */
        const sites = new Map();
        for (const recording of recordings) {
            for (const totals of recording.stackTotals) {
                const site = this.locationOf(totals);
                if (recording.sources.get(site.file)?.lines?.length)
                    entry(sites, site, () => ({recording, site, ns: 0})).ns += totals.ns;
            }
        }
        const [hottest] = heaviestFirst(sites);
        this.source.place = undefined;
        if (hottest)
            this.source.open(hottest.recording, hottest.site.file, hottest.site.line);
        else
            this.source.draw();
    }
}
