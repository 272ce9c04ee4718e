// The stacks of CPU time and of blocked time in the selected range, for the flame graph.

/**
 * Adds up the totals by stack, and optionally by process.
 * @param {StackTotals[]} stackTotals @param {boolean} byProcess @returns {Stack[]}
 */
function stacksOf(stackTotals, byProcess) {
    /** @type {Map<string, Map<StackNode, {ns: number}>>} */
    const processes = new Map();
    for (const {thread, node, ns} of stackTotals)
        entry(entry(processes, byProcess ? thread.processComm : '', () => new Map()), node, () => ({ns: 0})).ns += ns;
    return [...processes].flatMap(([name, nodes]) => [...nodes].map(([leaf, {ns}]) => {
        /** @type {FrameName[]} */
        const frames = [];
        for (let node = /** @type {StackNode | undefined} */ (leaf); node; node = node.parent) frames.push(node.site);
        if (byProcess) frames.push({name, library: true});
        return {frames: frames.reverse(), ns};
    }));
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

/** @param {Recording} recording @param {TimeRange} range @param {boolean} withIdle @returns {Stack[]} */
function blockedStacks(recording, range, withIdle) {
    /** @type {Doc[]} */
    const rows = recording.doc.waits.rows;
    const stacks = rows.filter(row => withIdle || !row.idle).map(row => {
        /** @type {string[]} */
        const names = row.function ? row.stack : ['[no stack was sampled]'];
        const own = names.indexOf(row.function);
        const frames = names.map((name, i) => ({name, library: own < 0 || i < own})).reverse();
        return {
            frames: row.object ? [...frames, {name: `[${row.object}]`, library: true}] : frames,
            ns: row.blocked_ns * recording.shareIn(row, range)
        };
    });
    return stacks.filter(stack => stack.ns > 0);
}

class Profiles {
    constructor() {
        this.blocked = false;
        this.redraw = () => {};
        this.idle = make('input', {type: 'checkbox', checked: true, onchange: () => this.redraw()});
        this.idleLabel = make('label', {hidden: true}, this.idle, ' With idle threads');
        this.graph = new FlameGraph(byId('flame'), ...choices(['CPU time', 'Blocked time'], index => {
            this.blocked = index > 0;
            this.idleLabel.hidden = !this.blocked;
            this.graph.path = [];
            this.redraw();
        }), this.idleLabel);
    }

    /** @param {Recording[]} recordings @param {TimeRange} range */
    show(recordings, range) {
        this.redraw = () => this.show(recordings, range);
        let samples = 0;
        const stacks = recordings.flatMap(recording => {
            const stackTotals = recording.totalsIn(range);
            const own = this.blocked ? blockedStacks(recording, range, this.idle.checked) :
                                       stacksOf(stackTotals, hasSeveralPrograms(recording));
            samples += sum(stackTotals, totals => totals.samples);
            if (recordings.length > 1)
                own.forEach(stack => stack.frames.unshift({name: recording.host, library: true}));
            return own;
        });
        /** @type {[string, string][]} */
        const legend = [['var(--own)', 'your code'], ['var(--library)', 'libraries']];
        if (this.blocked && !recordings.some(recording => recording.hasSwitches))
            this.graph.showUnmeasured('Blocked time was not measured: no switches were recorded.');
        else if (this.blocked)
            this.graph.show(stacks, Profiles.blockedNote(recordings, range), legend);
        else
            this.graph.show(stacks, `in ${counted(samples, 'sample')}`,
                [...legend, ['var(--kernel)', 'kernel'], ['none', 'inlined in italics']]);
    }

    /** @param {Recording[]} recordings @param {TimeRange} range */
    static blockedNote(recordings, range) {
        const waits = recordings.map(({doc}) => doc.waits), missing = sum(waits, it => it.row_count - it.rows.length);
        const isEstimated = waits.some(it => it.rows.some((/** @type {Doc} */ row) => row.estimated));
        return [
            'blocked, over all threads', isEstimated && 'stacks are estimated from a sample of the waits',
            !range.isWhole && `apportioned to the range in steps of ${duration(recordings[0].doc.cell_ns)}`,
            missing > 0 && `without ${counted(missing, 'smaller or idle stack')}`, waits.find(it => it.failure)?.failure
        ].filter(Boolean)
            .join('; ');
    }
}
