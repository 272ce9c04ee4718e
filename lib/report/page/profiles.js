// The flame graph of CPU time or of blocked time.
import {findFrames} from './call_tree.js';
import {byId, linkButton} from './dom.js';
import {FlameGraph} from './flame.js';
import {counted, duration, sum, whenChanged} from './format.js';
import {TimeRange} from './range.js';
import {Code, Recording} from './recording.js';
import {blockedStacks, stacksByHost} from './stacks.js';
import {View} from './view.js';

/** @typedef {import('./recording.js').Doc} Doc */
/** @typedef {import('./stacks.js').Stack} Stack */

export class Profiles {
    /** @param {View} view @param {TimeRange} range */
    constructor(view, range) {
        this.view = view;
        this.range = range;
        this.idleLabel = view.checkbox('busy', 'Without idle threads');
        this.graph = new FlameGraph(byId('flame'), view, '',
            ...view.choices('blocked', ['CPU time', 'Blocked time'], {zoom: ''}), this.idleLabel);
        this.graph.remarksOn = ({site: {code}}) => code.module && !view.get('blocked') ?
            [' · ', linkButton('Callers, callees and source', () => view.visit('functions', {function: code.id}))] :
            [];
        this.fillIfChanged = whenChanged((/** @type {Recording[]} */ recordings, /** @type {Stack[]} */ stacks,
                                             /** @type {string[]} */..._) => this.fill(recordings, stacks));
    }

    /** @param {Recording[]} recordings @param {Stack[]} stacks of CPU time in the range */
    show(recordings, stacks) {
        this.idleLabel.hidden = !this.view.get('blocked');
        this.fillIfChanged(recordings, stacks, this.view.get('blocked'), this.view.get('busy'));
        this.graph.draw();
    }

    /** @param {Recording[]} recordings @param {Stack[]} stacks */
    fill(recordings, stacks) {
        const {range, view, graph} = this;
        /** @type {[string, string][]} */
        const legend = [['var(--own)', 'your code'], ['var(--library)', 'libraries'], ['var(--kernel)', 'kernel']];
        const samples = sum(recordings, recording => sum(recording.totalsIn(range), totals => totals.samples));
        if (!view.get('blocked'))
            graph.show(stacks, `in ${counted(samples, 'sample')}`, [...legend, ['none', 'inlined in italics']]);
        else if (recordings.some(recording => recording.hasSwitches || recording.doc.waits.rows.length))
            graph.show(stacksByHost(recordings, it => blockedStacks(it, range, !view.get('busy'))),
                blockedNote(recordings, range), legend);
        else
            graph.show(null, 'Blocked time was not measured: no switches were recorded.', []);
    }

    /** Goes to a function's largest frame of CPU time.
     * @param {Code} code */
    reveal(code) {
        if (this.view.get('blocked')) this.view.set({blocked: '', zoom: ''});
        const [match] = findFrames(this.graph.root, it => it === code).matches;
        if (match) this.graph.reveal(match.frame, true, {at: 'profile'});
    }
}

/** @param {Recording[]} recordings @param {TimeRange} range */
function blockedNote(recordings, range) {
    const waits = recordings.map(({doc}) => doc.waits), missing = sum(waits, it => it.row_count - it.rows.length);
    const isEstimated = waits.some(it => it.rows.some((/** @type {Doc} */ row) => row.estimated));
    const scope = recordings.some(it => it.isUndivided) ?
        'of the whole selection, since rollups are not divided by the range' :
        `apportioned to the range in steps of ${duration(recordings[0].doc.cell_ns)}`;
    return [
        'blocked, over all threads', isEstimated && 'stacks are estimated from a sample of the waits',
        !range.isWhole && scope, missing > 0 && `without ${counted(missing, 'smaller or idle stack')}`,
        waits.find(it => it.failure)?.failure
    ].filter(Boolean)
        .join('; ');
}
