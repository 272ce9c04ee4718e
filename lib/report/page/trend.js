// A run's place among the runs of its name.
import {byId, make, printable} from './dom.js';
import {fillByHost} from './findings.js';
import {clamp, duration, percent, signed} from './format.js';
import {shortName} from './names.js';
import {Recording} from './recording.js';

/** @typedef {import('./recording.js').Doc} Doc */

/** @param {number} value @param {Doc} series */
const trendFigure = (value, {unit}) =>
    unit === 'ns' ? duration(value) : `${value.toLocaleString('en', {maximumSignificantDigits: 4})} ${unit ?? ''}`;

/** @param {Doc} series @param {Doc} trend @param {number} at this run's position */
function trendSentence(series, trend, at) {
    const {id, left_out: reason} = trend.runs[at], value = series.values[at];
    const level = series.levels.find((/** @type {Doc} */ it) => it.first_run <= id && id <= it.last_run);
    const step = trend.rows.find((/** @type {Doc} */ it) => it.metric === series.metric && it.run === level?.first_run);
    const usual = level && (level.first + level.last) / 2;
    return [
        `This run is number ${at + 1} of ${trend.runs.length}`,
        value !== null && `, with ${trendFigure(value, series)}`,
        reason ? `; the trend leaves it out: ${reason}.` :
            usual && value !== null ?
                 `: ${signed(value / usual - 1, percent)} from its level of ${trendFigure(usual, series)}.` :
                 '.',
        series.spikes.includes(id) && ' It is a spike.',
        step &&
            ` That level began with ${step.run === id ? 'this run' : `run ${step.run}`}${
                step.commit ? ` (${step.commit})` : ''}, in a step from ${trendFigure(step.before, series)}`,
        step?.function && `, mostly in ${shortName(step.function)}`, step && '.'
    ];
}

/** @param {Doc} series @param {Doc[]} runs @param {number} at */
function trendChart(series, runs, at) {
    /** @type {(number | null)[]} */
    const values = series.values;
    const known = values.flatMap(value => value ?? []), least = Math.min(...known),
          span = Math.max(...known) - least || 1;
    const x = (/** @type {number} */ index) => 100 * (index + 0.5) / runs.length,
          top = (/** @type {number} */ value) => `${100 * clamp(1 - (value - least) / span, 0, 1)}%`;
    const levels = series.levels.map((/** @type {Doc} */ it) => {
        const [from, to] = [it.first_run, it.last_run].map(id => runs.findIndex(run => run.id === id));
        return make('span', {
            className: 'level',
            style: {left: `${x(from - 0.5)}%`, width: `${x(to - from + 0.5)}%`, top: top((it.first + it.last) / 2)}
        });
    });
    const dots = values.map((value, i) => value !== null && make('span', {
        className: `dot ${
            i === at             ? 'own' :
                runs[i].left_out ? 'hollow' :
                                   ''}`,
        style: {left: `${x(i)}%`, top: top(value)}
    }));
    return make('div', {className: 'chart', role: 'img', ariaLabel: printable(`${series.metric} of each run`)},
        make('div', {className: 'quiet scale'}, make('span', {}, trendFigure(Math.max(...known), series)),
            make('span', {}, trendFigure(least, series))),
        make('div', {className: 'plot'}, ...levels, ...dots));
}

/** @param {Recording} recording */
function trendOf({doc: {trend, run}}) {
    /** @type {Doc[]} */
    const runs = trend?.runs ?? [], at = runs.findIndex(it => it.id === run.id);
    /** @type {Doc[]} */
    const all = at >= 0 && runs.length > 1 ? trend.series : [];
    const drawn = all.filter(series => series.values.some((/** @type {number | null} */ value) => value !== null));
    if (at >= 0 && runs.length > 1 && !drawn.length) {
        const reasons = new Set(runs.flatMap(it => it.left_out ?? []));
        return [make('p', {},
            `None of the ${runs.length} runs of this name is in a trend${
                reasons.size ? `: ${[...reasons].join('; ')}` : ''}.`)];
    }
    return drawn.flatMap(series => [make('h3', {}, series.metric), make('p', {}, ...trendSentence(series, trend, at)),
                             trendChart(series, runs, at)]);
}

/** @param {Recording[]} recordings */
export function showTrend(recordings) {
    fillByHost('trend-charts', recordings, trendOf);
    byId('trend').hidden = !byId('trend-charts').querySelector('p');
}
