def failures(result):
    return {each["check"]: each["detail"] for each in result.json["items"] if not each["ok"]}


async def test_doctor_passes_on_a_working_platform(sabar, deployment):
    assert failures(await sabar("doctor", "--json", **deployment.environment)) == {}


async def test_doctor_names_each_fault_and_no_password(sabar, closed_port):
    address = f"me:hunter2@127.0.0.1:{closed_port}"
    result = await sabar(
        "doctor",
        "--json",
        status=1,
        SABAR_API_KEY="wrong",
        SABAR_NATS_URL=f"nats://{address}",
        SABAR_MONGO_URL=f"mongodb://{address}",
    )
    assert set(failures(result)) == {"nats", "mongodb", "platform"}
    assert "SABAR_API_KEY" in failures(result)["platform"]
    assert "hunter2" not in result.out + result.err
