use serde_json::json;

use crate::world::{assert_has, each, on_both, string};

#[test]
fn own_skills_are_added_and_removed() {
    on_both(|world| {
        assert_eq!(
            each(&world.json("skills list"), "/source"),
            ["workflow", "managed", "plugin", "automation"]
        );
        world.file(
            "tidy/SKILL.md",
            "\u{feff}---\r\nname: tidy\r\ndescription: Tidies\r\n---\r\nGo.\r\n",
        );
        let added = world.json("skills add tidy");
        assert_has(&added, json!({"name": "tidy", "description": "Tidies", "source": "workflow"}));
        world.json("skills add tidy/SKILL.md");

        world.run("skills remove tidy").exits(1).says("more than one");
        world.json(&format!("skills remove {}", string(&added["id"])));
        world.json("skills remove TIDY");
        world.run("skills remove skill-managed").exits(1).says("not one of your own");
        assert_eq!(world.gateway.store().skills.len(), 4);
    });
}

#[test]
fn a_skill_that_would_not_arrive_whole_is_refused() {
    on_both(|world| {
        for (content, complaint) in
            [(" \n", "blank"), (&*"😀".repeat(50_001), "100,000"), ("plain", "it has no name")]
        {
            world.file("SKILL.md", content);
            world.run("skills add SKILL.md").exits(1).says(complaint);
        }
        assert_eq!(world.gateway.calls("importAgentWorkflowText").len(), 1);
    });
}
