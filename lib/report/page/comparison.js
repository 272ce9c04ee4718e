// What `compare` found: its verdict, the iterations of both sides, and the intervals.
import {Difference} from './difference.js';
import {byId, code, fill, make, numberCell, printable, quiet, table} from './dom.js';
import {finding} from './findings.js';
import {FlameGraph} from './flame.js';
import {counted, duration, listed, percent, signed, whenChanged} from './format.js';
import {Labels} from './names.js';
import {extentOf, intervalPlot, plotMark} from './plot.js';
import {Recording} from './recording.js';
import {SourceView} from './source.js';
import {View} from './view.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {import('./recording.js').Doc} Doc */

/** @param {Doc} row a metric, or the comparison itself */
const changeText = row => row.change === null ? 'not known' : signed(row.change, percent);

/** @param {Doc} row */
const intervalText = row => row.low === null || row.high === null ?
    'no interval' :
    `${signed(row.low, percent)} to ${signed(row.high, percent)}`;

/** As in the terminal.
 * @param {Doc} comparison */
function neededText({iterations_needed: needed, threshold}) {
    const LEAST = 4, MOST = 1000;
    if (needed <= LEAST) return ` It takes at least ${needed} iterations a side.`;
    return ` To find a change of ${percent(threshold)} takes ${needed > MOST ? 'a quieter host, or over' : 'about'} ${
        Math.min(needed, MOST)} iterations a side.`;
}

/** @param {Doc} comparison */
function changeFinding(comparison) {
    const {verdict, confidence, gate_reason: undecided, iterations_needed: needed} = comparison;
    const metric = comparison.statistic === 'mean' ? `the mean of ${comparison.metric}` : comparison.metric;
    const error = comparison.error ?? comparison.incomplete;
    const tone = verdict === 'regression' ? 'bad' : '';
    if (comparison.low === null)
        return finding(verdict, tone, `No change can be judged: ${error ?? 'there are too few iterations'}.`);
    const interval = `${intervalText(comparison)} at ${Number((100 * confidence).toFixed(2))}% confidence`;
    return finding(verdict, verdict === 'inconclusive' ? '' : tone || 'good',
        `The change in ${metric} is ${changeText(comparison)} (${interval}); plus is slower.`,
        error ? ` But ${error}.` : !undecided && needed && neededText(comparison),
        !error && undecided && ` The gate cannot be judged: ${undecided}.`,
        comparison.gate_failed && ' The gate failed.');
}

/** @param {Doc[]} rows of the comparison */
function changedFunctionsFinding(rows) {
    const first = rows.filter(row => row.significant).slice(0, 3), labels = new Labels(first.map(row => row.function));
    const changes = first.map(row => {
        const change = `${duration(Math.abs(row.delta_ns))} ${row.delta_ns > 0 ? 'more' : 'less'}`;
        return [code(labels.of(row.function, 50)), ` takes ${change}${row.benchmark ? ` in ${row.benchmark}` : ''}`];
    });
    const work = rows[0]?.benchmark ? 'For the base\'s operations, ' : 'In each iteration, ';
    if (changes.length) return finding('functions', '', work, ...listed(changes), '.');
    const wereTested = rows.some(row => row.low_ns !== null);
    return finding('functions', '',
        wereTested ? 'No function changed significantly.' : 'Too little was measured to test functions.');
}

/** @param {Doc} comparison */
function comparisonFindings(comparison) {
    const NOTES_UNFOLDED = 3;
    const differences = comparison.differences.map((/** @type {Doc} */ it) => {
        const [base, candidate] = [it.base, it.candidate].map(value => JSON.stringify(value));
        return finding('differs', '', `${it.what}: ${base} in the base, ${candidate} in the candidate.`);
    });
    /** @type {string[]} */
    const notes = comparison.quality.notes;
    const folded = make('details', {open: notes.length <= NOTES_UNFOLDED},
        make('summary', {}, counted(notes.length, 'note')), ...notes.map(note => make('p', {}, `${note}.`)));
    return [
        changeFinding(comparison), changedFunctionsFinding(comparison.rows), ...differences,
        notes.length > 0 && finding('notes', '', folded)
    ];
}

/** @param {Doc} it */
const iterationText = it => `iteration ${it.iteration}: ${duration(it.wall_ns)}, ${it.verdict}${
    it.cause ? ` (${it.cause})` : ''}${it.left_out ? ', left out' : ''}`;

/** @param {Doc} comparison */
const iterationList = comparison => make('details', {}, make('summary', {}, 'Each iteration in words'),
    ...['base', 'candidate'].flatMap(
        side => comparison[side].iterations.map(
            (/** @type {Doc} */ it) => make('p', {className: 'quiet'}, `${side}, ${iterationText(it)}`))));

/** @param {Doc} comparison */
function iterationPlot(comparison) {
    /** @type {number[]} */
    const times = [...comparison.base.iterations, ...comparison.candidate.iterations].map(it => it.wall_ns);
    if (!times.length) return quiet('Neither side has an iteration.');
    const least = Math.min(...times), span = Math.max(...times) - least || 1;
    const rows = ['base', 'candidate'].map(
        (side, i) => make('tr', {},
            make('td', {}, make('b', {}, side), ' ',
                quiet(`${comparison[side].used} of ${comparison[side].iterations.length} used`)),
            make('td', {},
                make('div', {className: 'plot', style: {color: `var(--${i ? 'bad' : 'good'})`}},
                    ...comparison[side].iterations.map((/** @type {Doc} */ it) => {
                        const title = printable(iterationText(it));
                        return plotMark(it.left_out ? 'dot hollow' : 'dot', (it.wall_ns - least) / span,
                            {title, ariaLabel: title, role: 'img'});
                    })))));
    const ticks = [0, 0.25, 0.5, 0.75, 1].map(
        share => plotMark('quiet number', share, {}, duration(least + share * span, span / 10)));
    return table([], [
        ...rows,
        make('tr', {}, make('td', {}, quiet('hollow: left out')),
            make('td', {}, make('div', {className: 'plot'}, ...ticks)))
    ]);
}

/**
 * @param {string} heading
 * @param {{name: Child, base: string, candidate: string, words: string, interval: string, value: number,
 *          low: number | null, high: number | null, tone: string}[]} rows
 */
function intervalTable(heading, rows) {
    const extent = extentOf(rows);
    return rows.length > 0 &&
        table([heading, ' Base', ' Candidate', ' Change', ' Interval', ''],
            rows.map(row => make('tr', {}, make('td', {style: {width: '30%'}}, row.name), numberCell(row.base),
                         numberCell(row.candidate),
                         make('td', {className: `number ${row.tone}`},
                             row.tone ? make('b', {}, `${row.words} ${row.tone}`) : row.words),
                         numberCell(row.interval), make('td', {}, intervalPlot(row, extent)))));
}

/** @param {Doc} comparison @param {(row: Doc) => Child[]} sourcesOf */
function intervalTables(comparison, sourcesOf) {
    const FUNCTIONS_SHOWN = 12;
    const tone = (/** @type {Doc} */ row, /** @type {number} */ value) => !row.significant ? '' :
        value > 0                                                                          ? 'worse' :
                                                                                             'better';
    const figure = (/** @type {number | null} */ value, /** @type {string | null} */ unit) => value === null ? '-' :
        unit === 'ns' ? duration(value) :
                        `${value.toLocaleString('en', {maximumSignificantDigits: 4})} ${unit ?? ''}`;
    /** @type {Doc[]} */
    const shown = comparison.metrics.filter(
        (/** @type {Doc} */ row) => row.gated || row.kind === 'time' || (row.significant && row.change !== null));
    const metrics = shown.flatMap(row => row.mean ? [row, {...row, ...row.mean, name: `mean of ${row.name}`}] : [row]);
    /** @type {Doc[]} */
    const functions = comparison.rows.filter((/** @type {Doc} */ row, /** @type {number} */ i) =>
                                                 i < FUNCTIONS_SHOWN || (row.significant && i < 5 * FUNCTIONS_SHOWN));
    const labels = new Labels(functions.map(row => row.function));
    const work = functions[0]?.benchmark ? 'for the base\'s operations' : 'in each iteration';
    return [
        intervalTable('Metric', metrics.map(row => ({
            name: row.name,
            base: figure(row.base, row.unit),
            candidate: figure(row.candidate, row.unit),
            words: changeText(row),
            interval: intervalText(row),
            value: row.change ?? 0,
            low: row.low,
            high: row.high,
            tone: row.better ? tone(row, row.change) : '',
        }))),
        make('p'),
        intervalTable(`Function's own time, ${work}`, functions.map(row => ({
            name: make('span', {}, code(labels.of(row.function, 44) + (row.benchmark ? ` in ${row.benchmark}` : '')),
                make('span', {className: 'sources'}, ...sourcesOf(row))),
            base: figure(row.base_ns, 'ns'),
            candidate: figure(row.candidate_ns, 'ns'),
            words: row.delta_ns === null ? 'not known' : signed(row.delta_ns, duration),
            value: row.delta_ns ?? 0,
            low: row.low_ns,
            high: row.high_ns,
            interval: row.low_ns === null ? 'no interval' :
                                            `${signed(row.low_ns, duration)} to ${signed(row.high_ns, duration)}`,
            tone: tone(row, row.delta_ns),
        }))),
    ];
}

export class Comparison {
    /** @param {Doc} comparison @param {Recording[]} sides the base and the candidate @param {View} view @param {SourceView} source */
    constructor(comparison, sides, view, source) {
        const difference = new Difference(comparison, sides);
        /** @param {Doc} row */
        const sourcesOf = row => sides.flatMap((side, index) => {
            const site = difference.hottestLine(row, index);
            return site ?
                [
                    quiet(index ? ' candidate ' : ' base '),
                    source.link(side, site.file, site.line, {base: !index, from: '', to: ''})
                ] :
                [];
        });
        byId('comparison').hidden = false;
        const hasNoise = [...comparison.base.iterations, ...comparison.candidate.iterations].some(
            it => it.verdict === 'disturbed' && !it.left_out);
        fill(byId('iterations'), iterationPlot(comparison),
            hasNoise &&
                make('p', {},
                    'These times are as measured. The tables leave out what disturbed iterations lost to outside causes.'),
            iterationList(comparison));
        this.drawTables = whenChanged((/** @type {boolean} */ _) => {
            fill(byId('comparison-findings'), ...comparisonFindings(comparison));
            fill(byId('intervals'), ...intervalTables(comparison, sourcesOf));
        });
        this.graph = new FlameGraph(byId('difference'), view, 'change-');
        this.graph.isDifference = true;
        this.graph.remarksOn = ({site}) => difference.remarksOn(site);
        this.graph.show(difference.stacks,
            'of CPU time in the candidate, as in the table; widths are of both sides together',
            [['rgb(var(--heat))', '+ significantly more time in the candidate'], ['rgb(var(--cold))', '− less']]);
    }

    draw() {
        this.drawTables(Labels.isFull);
        this.graph.draw();
    }
}
