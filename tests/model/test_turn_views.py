import pickle

from otel_evals.model.run import Gap, Memory, ModelCall, Recall, Run, Step, Turn


def step(number, turn):
    return Step(number, f"t{number}", {}, None, "ok", None, None, 0, 0, 2 * number, 2 * number + 1, turn=turn)


def conversation(**more):
    return Run(
        id="c",
        input="a",
        output="C",
        conversation=[Turn(1, "a", "A"), Turn(2, "b", "B"), Turn(3, "c", "C"), Turn(4, "bye", closing=True)],
        steps=[step(1, 1), step(2, 3), step(3, 3)],
        model_call_list=[ModelCall(None, 0, 0, turn=turn) for turn in (1, 1, 2, 3)],
        **more,
    )


def test_a_plain_run_is_one_turn():
    run = Run(id="r", input="hi", output="hello")
    assert [(turn.number, turn.input, turn.output) for turn in run.turns] == [(1, "hi", "hello")]
    assert run.of_turn(run.last_turn) is run


def test_the_last_turn_is_not_the_closing_message():
    assert conversation().last_turn.number == 3


def test_one_turn_remembers_the_earlier_ones():
    run = conversation(recall=Recall(Memory(turns=[Turn(0, "z", "Z")], steps=[step(0, 0)])))
    third = run.of_turn(run.turns[2])
    assert (third.input, third.output, third.model_calls) == ("c", "C", 1)
    assert [one.number for one in third.steps] == [2, 3]
    assert [one.number for one in third.memory.steps] == [0, 1]
    assert [turn.output for turn in reversed(third.memory.turns)] == ["B", "A", "Z"]
    assert [turn.input for turn in third.memory.turns[1:]] == ["a", "b"]


def test_a_gap_in_one_turn_leaves_the_others_whole_but_later_memories_partial():
    run = conversation(gaps=[Gap("no_end", "cut off", turn=2)])
    views = [run.of_turn(turn) for turn in run.turns[:3]]
    assert [(view.complete, view.memory.partial) for view in views] == [
        (True, False),
        (False, False),
        (True, True),
    ]


def test_a_memory_survives_pickling():
    run = Run(id="r", recall=Recall(lambda: Memory(system_prompts=["Be brief."])))
    assert pickle.loads(pickle.dumps(run)).memory.system_prompts == ["Be brief."]
