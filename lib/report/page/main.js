// Puts the page together.
import {Comparison} from './comparison.js';
import {showContention} from './contention.js';
import {byId, fill, make, printable} from './dom.js';
import {showFindings} from './findings.js';
import {counted, whenChanged} from './format.js';
import {FunctionTable} from './functions.js';
import {HotLines} from './lines.js';
import {Labels} from './names.js';
import {Profiles} from './profiles.js';
import {rangeTimes, TimeRange} from './range.js';
import {align, Recording} from './recording.js';
import {SourceView} from './source.js';
import {cpuStacks} from './stacks.js';
import {Timeline} from './timeline.js';
import {showTrend} from './trend.js';
import {View} from './view.js';
import {showWaits} from './waits.js';

/** @typedef {import('./recording.js').Doc} Doc */
/** @typedef {import('./stacks.js').Stack} Stack */

/** @param {Recording[]} recordings @param {Doc | null} comparison */
function showHeading(recordings, comparison) {
    const {run, window} = recordings[0].doc, hosts = [...new Set(recordings.map(recording => recording.host))];
    const title = comparison ? `${comparison.candidate.name} against ${comparison.base.name}` :
                               run?.name ?? (hosts.length > 1 ? counted(hosts.length, 'host') : hosts[0]);
    document.title = printable(`${title} – ringside`);
    fill(byId('title'), title);
    const facts = [
        run?.command?.join(' '),
        comparison?.base.command && `against ${comparison.base.command.join(' ')}`,
        ...recordings[0].doc.filters,
        window.iteration && `iteration ${window.iteration}`,
        window.phase && `phase ${window.phase}`,
        window.start && `${window.start.slice(0, 19).replace('T', ' ')} UTC`,
        hosts.join(', '),
        hosts.length === 1 && run?.host?.cpu_model,
        ...Object.entries(run?.tags ?? {}).map(([key, value]) => `${key}=${value}`),
    ];
    fill(byId('subtitle'), facts.filter(Boolean).join(' · '));
}

/** @param {View} view */
function showLinks(view) {
    fill(byId('links'),
        ...[...document.querySelectorAll('section')]
            .filter(section => !section.hidden)
            .map(section => view.link(section.id, section.querySelector('h2')?.textContent)));
}

/** @param {View} view @param {() => void} redraw */
function followTheme(view, redraw) {
    const query = matchMedia('(prefers-color-scheme: dark)');
    const isDark = () => view.get('theme') ? view.get('theme') === 'dark' : query.matches;
    const apply = whenChanged((/** @type {boolean} */ dark) => {
        document.documentElement.classList.toggle('dark', dark);
        redraw();
    });
    query.onchange = () => apply(isDark());
    view.listeners.push(() => apply(isDark()));
    byId('theme').onclick = () => view.set({theme: isDark() ? 'light' : 'dark'});
}

function main() {
    /** @type {{release: string, recordings: Doc[], comparison: Doc | null}} */
    const data = JSON.parse(byId('data').textContent ?? '');
    const failures = data.recordings.filter(doc => doc.failure);
    const all = data.recordings.filter(doc => !doc.failure).map(doc => new Recording(doc));
    const sides = data.comparison ? [all.slice(1), all.slice(0, 1)] : [all, all];
    const view = new View(), range = new TimeRange(), timeline = new Timeline(range),
          source = new SourceView(view, all);
    const profiles = new Profiles(view, range), functions = new FunctionTable(view, source, profiles),
          lines = new HotLines(view, source);
    const comparison = data.comparison && new Comparison(data.comparison, all, view, source);
    /** @type {Stack[]} */
    let stacks = [];

    const showSide = whenChanged((/** @type {Recording[]} */ recordings, /** @type {boolean} */ _) => {
        const isEmpty = recordings.every(recording => recording.isEmpty);
        ['timeline', 'profile', 'functions', 'lines', 'waits', 'contention', 'range', 'whole'].forEach(
            id => byId(id).hidden = isEmpty);
        range.length = align(recordings);
        showFindings(recordings, failures, view, source);
        showTrend(recordings);
        timeline.show(recordings);
        showLinks(view);
    });
    const showRange = whenChanged((/** @type {Recording[]} */ recordings, /** @type {unknown[]} */..._) => {
        stacks = cpuStacks(recordings, range);
        showWaits(recordings, range, view, source);
        showContention(recordings, range, source);
        fill(byId('range'), `${range}`);
        fill(byId('range-times'), ...rangeTimes(recordings[0], range));
        byId('whole').toggleAttribute('disabled', range.isWhole);
        timeline.draw();
    });

    showHeading(sides[0], data.comparison);
    fill(byId('footer'), `Written by ringside ${data.release}.`);
    fill(byId('options'), view.checkbox('names', 'Full names'));
    byId('sides').hidden = !comparison;
    fill(byId('sides'), make('b', {}, 'The rest of this report shows the'),
        ...view.choices('base', ['candidate', 'base'], {from: '', to: ''}));
    byId('whole').onclick = () => view.set({from: '', to: ''});
    range.onMove = () => timeline.draw();
    range.onIdle = () =>
        view.set(range.isWhole ? {from: '', to: ''} : {from: Math.round(range.from), to: Math.round(range.to)}, true);
    followTheme(view, () => timeline.draw());
    view.listeners.push(() => {
        const recordings = sides[Number(view.get('base') !== '')];
        Labels.isFull = view.get('names') !== '';
        document.body.classList.toggle('full-names', Labels.isFull);
        comparison?.draw();
        showSide(recordings, Labels.isFull);
        range.follow(view);
        range.fitRollups(recordings[0]);
        showRange(recordings, range.from, range.to, Labels.isFull);
        profiles.show(recordings, stacks);
        functions.show(stacks);
        lines.show(recordings, range);
    });
    view.draw();
    view.scrollToSection();
}

main();
