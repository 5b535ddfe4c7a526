model_fixed = ['CORE_SIZE=2', 'MAX_SIZE=2', 'CAPACITY=-1']
model_cached = ['CORE_SIZE=0', 'MAX_SIZE=2', 'CAPACITY=0']
model_bounded = ['CORE_SIZE=1', 'MAX_SIZE=2', 'CAPACITY=1']
model_lazy = ['CORE_SIZE=0', 'MAX_SIZE=1', 'CAPACITY=-1']

# A batch has 4 slots unless stated. A spinner can hide two jobs only in one of that size.
model_configurations = {
  'fixed': model_fixed + ['N_TASKS=7'],
  'two-producers': model_fixed + ['N_TASKS=5', 'TWO_PRODUCERS'],
  'three-workers': ['CORE_SIZE=3', 'MAX_SIZE=3', 'CAPACITY=-1', 'N_TASKS=6'],
  'hand-off': model_cached + ['N_TASKS=5'],
  'retirement': model_fixed + ['N_TASKS=5', 'CORE_TIMEOUT=true'],
  'last-worker': model_lazy + ['N_TASKS=4', 'BATCH_SIZE=2', 'CANCEL', 'SHUT_DOWN'],
  'cancel': model_fixed + ['N_TASKS=6', 'BATCH_SIZE=2', 'CANCEL'],
  'shutdown': model_fixed + ['N_TASKS=5', 'SHUT_DOWN'],
  'cancel-at-shutdown': model_fixed + ['N_TASKS=4', 'CANCEL', 'SHUT_DOWN'],
  'shutdown-now': model_bounded + ['N_TASKS=5', 'DISCARD_OLDEST', 'SHUT_DOWN_NOW'],
  'both-shutdowns': model_fixed + ['N_TASKS=4', 'SHUT_DOWN', 'SHUT_DOWN_NOW'],
  'resize': model_fixed + ['N_TASKS=5', 'RESIZE'],
  'pause': model_fixed + ['N_TASKS=4', 'PAUSE'],
  'paused-shutdown': model_lazy + ['N_TASKS=2', 'PAUSE', 'CANCEL', 'SHUT_DOWN'],
}

# The sets of tasks are bit masks.
lending_one = ['--model=lending.pml', 'N_TASKS=4', 'N_WORKERS=1']
lending_two = ['--model=lending.pml', 'N_TASKS=4', 'N_WORKERS=2']

model_configurations += {
  'lending-combinations': lending_two + ['COMBINE'],
  'lending-two-pools': lending_one + ['IN_SECOND_POOL=10', 'IN_GROUP=7', 'LIMIT=1', 'COMBINE'],
  'lending-group': lending_two + ['IN_GROUP=15', 'LIMIT=2'],
  'lending-cancel': lending_two + ['IN_GROUP=15', 'LIMIT=2', 'CANCEL'],
  'lending-retirement': lending_two + ['RETIRE'],
  'lending-cycles': lending_one + ['CYCLES'],
  'lending-combined-cycles': [
    '--model=lending.pml', 'N_TASKS=3', 'N_WORKERS=1',
    'IN_SECOND_POOL=2', 'IN_GROUP=7', 'LIMIT=1', 'COMBINE', 'CYCLES',
  ],
}

# Each breaks one step of the protocol, in a configuration that passes without it.
model_mutants = [
  ['NO_CTL_RECHECK', 'both-shutdowns', 'lost_task'],
  ['NO_CTL_RECHECK', 'retirement', 'lost_task'],
  ['NO_SPINNER_RECHECK', 'fixed', 'lost_wake_up'],
  ['ASK_FOR_SPINNER_FIRST', 'fixed', 'lost_wake_up'],
  ['TAKE_IN_TWO_STEPS', 'cancel', 'doubled_task'],
  ['RETIRE_WITHOUT_LAST_LOOK', 'hand-off', 'stranded_hand_off'],
  ['WAKE_ITEM_NOT_PASSED_ON', 'shutdown', 'missed_termination'],
  ['NO_GUARD', 'last-worker', 'early_termination'],
  ['NO_TRY_TERMINATE_AFTER_GUARD', 'last-worker', 'missed_termination'],
  ['LEND_ONLY_TO_CHILDREN', 'lending-two-pools', 'hang'],
  ['DEADLOCK_BEFORE_LENDING', 'lending-two-pools', 'false_deadlock'],
  ['NO_CYCLE_CHECK', 'lending-cycles', 'hang'],
  ['NO_WAIT_FOR_PLACE', 'lending-two-pools', 'too_many_running'],
  ['NO_WAIT_FOR_SLOT', 'lending-two-pools', 'too_many_running'],
  ['PLACE_BEFORE_SLOT', 'lending-two-pools', 'hang'],
  ['WATCH_AFTER_CHECK', 'lending-two-pools', 'hang'],
  ['NO_WAKE_ON_PLACE_OFFER', 'lending-two-pools', 'hang'],
  ['NO_WAKE_ON_RETURN', 'lending-two-pools', 'hang'],
  ['NO_WAKE_ON_RETIREMENT', 'lending-retirement', 'hang'],
  ['NO_ADOPTION', 'lending-two-pools', 'hang'],
]

model_check = find_program('check.py')
model_cc = []
foreach word : cc.cmd_array()
  model_cc += '--cc=' + word
endforeach

foreach name, macros : model_configurations
  test('model-' + name, model_check, args: [model_cc, macros], suite: 'model', timeout: 600)
endforeach

foreach mutant : model_mutants
  macros = model_configurations[mutant[1]] + ['MUTANT_' + mutant[0]]
  test('mutant-@0@-in-@1@'.format(mutant[0].to_lower().replace('_', '-'), mutant[1]), model_check,
    args: [model_cc, '--violates', mutant[2], macros],
    suite: 'model',
    timeout: 600,
  )
endforeach
