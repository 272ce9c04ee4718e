// The findings in sentences. They are about the whole selection.
import {byId, code, fill, linkButton, make} from './dom.js';
import {counted, duration, entry, heaviestFirst, listed, percent, sum} from './format.js';
import {Labels, shortName} from './names.js';
import {hatchedNs, qualityList, qualityNotes, qualityProblems} from './quality.js';
import {rangeAround} from './range.js';
import {Code, innermost, Recording} from './recording.js';
import {SourceView} from './source.js';
import {View} from './view.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {import('./recording.js').Doc} Doc */

/** @param {string} badge @param {'good' | 'bad' | ''} tone @param {Child[]} sentence */
export function finding(badge, tone, ...sentence) {
    return make('li', {}, make('span', {className: `badge ${tone}`}, badge), make('span', {}, ...sentence));
}

/** @param {Doc | undefined} cause */
const causeText = cause => cause ? ` The largest: ${duration(cause.lost_ns)} ${cause.words}.` : '';

/** @param {Doc} explain @param {string} subject @param {Doc} worst its noisiest row */
function undisturbedFinding({rows}, subject, worst) {
    const noise = percent(worst.noise_share);
    const amount = rows.length > 1 ? `at most ${noise} of an iteration` : `${noise} of its time`;
    return finding('quiet', 'good', `${subject} was not disturbed: outside causes took ${amount}.`);
}

/** @param {Recording} recording */
function outcomeFinding({doc: {run}}) {
    if (run?.exit_code) return finding('failed', 'bad', `The command exited with ${run.exit_code}.`);
    return run && run.state !== 'finished' && finding('unfinished', 'bad', `The run is ${run.state}.`);
}

/** @param {Recording} recording */
function verdictFinding({doc: {explain, run}}) {
    if (!explain) return null;
    /** @type {Doc[]} */
    const rows = explain.rows;
    if (explain.failure || explain.verdict === 'unknown') {
        const reason = explain.failure ?? rows.find(row => row.reason)?.reason ?? 'no switches were recorded';
        return finding('unknown', '', `Whether it was disturbed is not known: ${reason}.`);
    }
    const busiest = explain.subject && `The busiest process, ${explain.subject.comm}[${explain.subject.pid}],`;
    const subject = busiest || (run ? 'The run' : 'The selection');
    const disturbed = rows.filter(row => row.verdict === 'disturbed');
    const worst = (disturbed.length ? disturbed : rows).reduce((a, b) => b.noise_share > a.noise_share ? b : a);
    if (!disturbed.length) return undisturbedFinding(explain, subject, worst);
    const some = `${disturbed.length} of ${rows.length} iterations ${disturbed.length > 1 ? 'were' : 'was'} disturbed.`;
    const subjectText = rows.length > 1 ? `${some} Iteration ${worst.iteration}` : subject;
    const loss = `${duration(worst.noise_ns)} of its ${duration(worst.wall_ns)} (${percent(worst.noise_share)})`;
    return finding('disturbed', 'bad', `${subjectText} lost ${loss} to outside causes.`,
        causeText(worst.causes.find((/** @type {Doc} */ cause) => cause.outside)));
}

/**
 * A sentence, with the long names of functions in it made short.
 * @param {string} text @param {(string | null)[]} names
 */
export function withShortNames(text, names) {
    const known = names.flatMap(name => name ?? []).sort((a, b) => b.length - a.length), labels = new Labels(known);
    return known.reduce((words, name) => words.replaceAll(name, () => labels.of(name, 60)), text);
}

/** @param {Recording} recording @param {View} view @param {SourceView} source */
function explainedFindings(recording, view, source) {
    /** @type {Doc[]} */
    const findings = recording.doc.explain?.findings ?? [];
    /** @type {Doc[]} */
    const waits = recording.doc.waits.rows;
    const longest = waits.flatMap(row => /** @type {Doc[]} */ (row.longest));
    const holders = longest.flatMap(wait => wait.chain.map((/** @type {Doc} */ link) => link.function));
    return findings.map(it => {
        const wait = longest.find(other => other.time_ns === it.time_ns);
        const iteration = recording.iterations.find(span => span.label === `iteration ${it.iteration}`);
        const range = wait ? rangeAround(recording, wait.time_ns, wait.time_ns + wait.duration_ns) :
            iteration && recording.iterations.length > 1 ? rangeAround(recording, iteration.start, iteration.end, 0) :
                                                           rangeAround(recording, it.time_ns, it.time_ns + it.lost_ns);
        return finding(it.kind, it.confidence === 'possible' ? '' : 'bad',
            withShortNames(it.text, [it.function, ...holders]), ' ',
            linkButton('Show this time', () => view.visit('timeline', range)), it.file && ' · ',
            source.link(recording, it.file, it.line));
    });
}

/** @param {Recording} recording @param {View} view */
function anomalyFindings(recording, view) {
    const SHOWN = 5, {anomalies, doc} = recording, more = (doc.anomalies?.row_count ?? 0) - SHOWN;
    if (!doc.anomalies?.quality.has_norm) return [];
    if (!anomalies.length) return [finding('anomalies', 'good', 'Nothing left its norm.')];
    return [
        ...anomalies.slice(0, SHOWN).map(
            ({start, end, label, row}) => finding('anomaly', 'bad',
                `${label} took ${duration(row.excess_ns)} more than usual, from ${
                    row.start.slice(0, 19).replace('T', ' ')} UTC. `,
                linkButton('Show this time', () => view.visit('timeline', rangeAround(recording, start, end, 0))))),
        more > 0 && finding('anomalies', '', `The timeline marks ${counted(anomalies.length - SHOWN, 'smaller one')}.`)
    ];
}

/** @param {Recording} recording @param {View} view */
function functionsFinding({stackTotals}, view) {
    /** @type {Map<Code, {code: Code, ns: number}>} */
    const functions = new Map();
    for (const totals of stackTotals) {
        const {code} = innermost(totals.node, site => !site.inlined);
        entry(functions, code, () => ({code, ns: 0})).ns += totals.ns;
    }
    const total = sum(stackTotals, totals => totals.ns), hottest = heaviestFirst(functions).slice(0, 3);
    if (!total) return finding('CPU time', '', 'No samples were taken.');
    const labels = new Labels(hottest.map(it => it.code.name));
    return finding('CPU time', '',
        `Of ${duration(total)}, the hottest ${hottest.length > 1 ? 'functions are' : 'function is'} `,
        ...listed(
            hottest.map(({code, ns}) => [linkButton(labels.of(code.name, 40),
                                             () => view.visit('functions', {function: code.id, from: '', to: ''})),
                            ` (${percent(ns / total)})`])),
        '.');
}

/** @param {Recording} recording @param {View} view */
function waitsFinding({doc}, view) {
    const row = doc.waits.rows.find((/** @type {Doc} */ wait) => !wait.idle && wait.function);
    if (!row || row.blocked_ns < 0.02 * doc.window.duration_ns) return null;
    return finding('blocked', '', 'Sleeps and joins aside, most blocked time goes to ', code(shortName(row.function)),
        row.object && ' on ', row.object && code(shortName(row.object)),
        `: ${row.estimated ? 'an estimated ' : ''}${duration(row.blocked_ns)} in ${counted(row.count, 'wait')}. `,
        view.link('waits', 'See the waits.'));
}

/**
 * Explains why no contended line is listed.
 * @param {Recording} recording
 */
export function noContentionText({doc: {contention: {verdict, failure}, filters}}) {
    if (verdict === 'none found')
        return `No cache line is contended${filters.length ? ' among the selected threads and CPUs' : ''}.`;
    if (verdict === 'too few samples') return 'There are too few samples to show whether a cache line is contended.';
    if (verdict === 'unexplained stalls')
        return 'Much time stalls at accesses whose addresses are not known, so a cache line may be contended.';
    return failure ? `Contention was not measured: ${failure}.` : 'Contention was not measured.';
}

/** @param {Doc} line a row of `contention` @returns {Child[]} */
export function sharingText(line) {
    /** @type {Doc} */
    const kinds = {false: 'False', true: 'True', both: 'False and true'};
    const kind = kinds[line.kind] ?? 'False or true';
    return [`${kind} sharing of `, code(line.symbol ?? line.field ?? `${line.mapping}+${line.mapping_offset}`)];
}

/** @param {Recording} recording @param {View} view */
function contentionFinding(recording, view) {
    const {contention, filters} = recording.doc;
    /** @type {Doc[]} */
    const rows = contention.rows, [worst] = rows;
    const isClear = contention.verdict === 'none found' && !filters.length;
    if (!worst) return finding('cache lines', isClear ? 'good' : '', noContentionText(recording));
    const others = contention.row_count - 1;
    const whole = worst.stall_ns === null ? 'sampled loads and stores' : 'CPU time';
    return finding('contended', 'bad', ...sharingText(worst), ` takes ${percent(worst.share)} of the ${whole}`,
        worst.lines > 1 && `, in ${worst.lines} lines`,
        others > 0 && `; ${counted(others, 'more line is', 'more lines are')} contended`, '. ',
        view.link('contention', 'See its bytes.'));
}

/** @param {Recording} recording @param {View} view */
function qualityFinding(recording, view) {
    const {quality} = recording.doc, problems = qualityProblems(recording), notes = qualityNotes(recording);
    const otherwise = hatchedNs(recording) ?
        `no event was lost, but ${duration(hatchedNs(recording))} of the CPUs' time is hatched` :
        'nothing was lost';
    return finding(problems.length ? 'incomplete' : 'data', problems.length ? 'bad' : 'good',
        `${counted(quality.samples, 'sample')}${quality.sample_event ? ` of ${quality.sample_event}` : ''}; `,
        ...(problems.length ? listed(problems.map(problem => [problem])) : [otherwise]), '. ',
        notes.length > 0 && view.link('quality', `${counted(notes.length, 'note')} on its limits.`));
}

/** @param {Recording} recording @param {View} view @param {SourceView} source */
function findingsOf(recording, view, source) {
    const empty = finding('empty', 'bad', 'The selection is empty: it holds no sample and no switch.');
    if (recording.isEmpty) return [outcomeFinding(recording), empty];
    return [
        outcomeFinding(recording), ...explainedFindings(recording, view, source), ...anomalyFindings(recording, view),
        verdictFinding(recording),
        ...[functionsFinding, waitsFinding, contentionFinding, qualityFinding].map(of => of(recording, view))
    ];
}

/**
 * Fills an element with a part for each host, under its name if there are several.
 * @param {string} id @param {Recording[]} recordings @param {(recording: Recording) => Child[]} partOf
 */
export function fillByHost(id, recordings, partOf) {
    fill(byId(id),
        ...recordings.flatMap(
            recording => [recordings.length > 1 && make('h3', {}, recording.host), ...partOf(recording)]));
}

/** @param {Recording[]} recordings @param {Doc[]} failures of hosts that did not answer
 * @param {View} view @param {SourceView} source */
export function showFindings(recordings, failures, view, source) {
    fillByHost('finding-lists', recordings,
        recording => [make('ul', {className: 'findings'}, ...findingsOf(recording, view, source))]);
    byId('finding-lists').prepend(make('ul', {className: 'findings'}, ...failures.map(({label,
        failure}) => finding('no answer', 'bad', `${label} is missing from this report: ${failure}.`))));
    fillByHost('quality-lists', recordings, recording => [qualityList(recording)]);
}
