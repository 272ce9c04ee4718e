// The findings in sentences, and the quality of the data. Both are about the whole selection.

/** @param {string} badge @param {'good' | 'bad' | ''} tone @param {Child[]} sentence */
function finding(badge, tone, ...sentence) {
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

/** @param {Recording} recording */
function functionsFinding({stackTotals}) {
    /** @type {Map<string, {name: string, ns: number}>} */
    const functions = new Map();
    for (const totals of stackTotals) {
        const {name, module} = innermost(totals.node, site => !site.inlined);
        entry(functions, `${module}\0${name}`, () => ({name, ns: 0})).ns += totals.ns;
    }
    const total = sum(stackTotals, totals => totals.ns), hottest = heaviestFirst(functions).slice(0, 3);
    if (!total) return finding('CPU time', '', 'No samples were taken.');
    return finding('CPU time', '',
        `Of ${duration(total)}, the hottest ${hottest.length > 1 ? 'functions are' : 'function is'} `,
        ...listed(hottest.map(({name, ns}) => [code(name), ` (${percent(ns / total)})`])), '.');
}

/** @param {Recording} recording */
function waitsFinding({doc}) {
    // Only frequent waits count: a thread that waits once, for the whole run, delays nothing.
    const row = doc.waits.rows.find(
        (/** @type {Doc} */ wait) => !wait.idle && wait.function && wait.count >= 20 * (doc.run?.iterations || 1));
    if (!row || row.blocked_ns < 0.02 * doc.window.duration_ns) return null;
    return finding('blocked', '', 'Of the frequent waits, most time goes to ', code(row.function), row.object && ' on ',
        row.object && code(row.object),
        `: ${row.estimated ? 'an estimated ' : ''}${duration(row.blocked_ns)} in ${counted(row.count, 'wait')}.`);
}

/**
 * Explains why no contended line is listed.
 * @param {Recording} recording
 */
function noContentionText({doc: {contention: {verdict, failure}, filters}}) {
    if (verdict === 'none found')
        return `No cache line is contended${filters.length ? ' among the selected threads and CPUs' : ''}.`;
    if (verdict === 'too few samples') return 'There are too few samples to show whether a cache line is contended.';
    if (verdict === 'unexplained stalls')
        return 'Much time stalls at accesses whose addresses are not known, so a cache line may be contended.';
    return failure ? `Contention was not measured: ${failure}.` : 'Contention was not measured.';
}

/** @param {Doc} line a row of `contention` @returns {Child[]} */
function sharingText(line) {
    /** @type {Doc} */
    const kinds = {false: 'False', true: 'True', both: 'False and true'};
    const kind = kinds[line.kind] ?? 'False or true';
    return [`${kind} sharing of `, code(line.symbol ?? line.field ?? `${line.mapping}+${line.mapping_offset}`)];
}

/** @param {Recording} recording */
function contentionFinding(recording) {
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
        make('a', {href: '#contention'}, 'See its bytes.'));
}

/** @param {Doc} quality @returns {string[]} */
function qualityProblems(quality) {
    const {lost_events: lost, gaps, truncated_stacks: truncated, samples} = quality;
    return [
        lost > 0 && `${counted(lost, 'event was', 'events were')} lost`,
        gaps.length > 0 && `there ${gaps.length > 1 ? 'are' : 'is'} ${counted(gaps.length, 'gap')}`,
        truncated > Math.max(0.01 * samples, 5) && `${percent(truncated / samples)} of the stacks are cut short`,
    ].flatMap(words => words || []);
}

/** @param {Recording} recording */
function qualityFinding({doc: {quality}}) {
    const problems = qualityProblems(quality);
    return finding(problems.length ? 'incomplete' : 'data', problems.length ? 'bad' : 'good',
        `${counted(quality.samples, 'sample')}${quality.sample_event ? ` of ${quality.sample_event}` : ''}; `,
        ...(problems.length ? listed(problems.map(problem => [problem])) : ['nothing was lost']), '. ',
        quality.notes.length > 0 &&
            make('a', {href: '#quality'}, `${counted(quality.notes.length, 'note')} on its limits.`));
}

/** @param {Recording} recording */
function findingsOf(recording) {
    const empty = finding('empty', 'bad', 'The selection is empty: it holds no sample and no switch.');
    if (recording.isEmpty) return [outcomeFinding(recording), empty];
    const all = [outcomeFinding, verdictFinding, functionsFinding, waitsFinding, contentionFinding, qualityFinding];
    return all.map(of => of(recording));
}

/** @param {Recording} recording @returns {HTMLElement[]} */
function qualityOf({doc}) {
    /** @type {string[]} */
    const notes = doc.caveats;
    if (!notes.length) return [make('li', {}, 'Nothing was lost, cut short or left without a name.')];
    return notes.map(note => make('li', {}, `Note: ${note}.`));
}

/**
 * Fills an element with a part for each host, under its name if there are several.
 * @param {string} id @param {Recording[]} recordings @param {(recording: Recording) => Child[]} partOf
 */
function fillByHost(id, recordings, partOf) {
    fill(byId(id),
        ...recordings.flatMap(
            recording => [recordings.length > 1 && make('h3', {}, recording.host), ...partOf(recording)]));
}

/** @param {Recording[]} recordings @param {Doc[]} failures of hosts that did not answer */
function showFindings(recordings, failures) {
    fillByHost(
        'finding-lists', recordings, recording => [make('ul', {className: 'findings'}, ...findingsOf(recording))]);
    byId('finding-lists').prepend(make('ul', {className: 'findings'}, ...failures.map(({label,
        failure}) => finding('no answer', 'bad', `${label} is missing from this report: ${failure}.`))));
    fillByHost('quality-lists', recordings, recording => [make('ul', {}, ...qualityOf(recording))]);
}
