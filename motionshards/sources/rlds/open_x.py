"""What Open X-Embodiment has published about its datasets, and their files do not say."""

_RATES_HZ = {
    2: "ucsd_kitchen_dataset",
    3: "fractal20220817_data nyu_door_opening_surprising_effectiveness nyu_franka_play_dataset nyu_rot_dataset "
    "ucsd_pick_and_place_dataset berkeley_gnm_recon",
    5: "bridge bridge_dataset bridge_orig bridge_oxe berkeley_autolab_ur5 berkeley_mvp berkeley_gnm_cory_hall "
    "cmu_play_fusion dlr_edan_shared_control robo_set stanford_robocook",
    10: "bc_z berkeley_cable_routing berkeley_fanuc_manipulation berkeley_gnm_sac_son "
    "cmu_franka_exploration_dataset cmu_playing_with_food cmu_stretch columbia_cairlab_pusht_real "
    "dlr_sara_grid_clamp dlr_sara_pour fmb furniture_bench_dataset imperialcollege_sawyer_wrist_cam jaco_play "
    "kaist_nonprehensile kuka language_table roboturk stanford_hydra_dataset tokyo_u_lsmo "
    "utokyo_pr2_opening_fridge utokyo_pr2_tabletop_manipulation utokyo_xarm_bimanual "
    "utokyo_xarm_pick_and_place",
    12.5: "asu_table_top",
    15: "droid r2d2_faceblur mimic_play taco_play",
    20: "austin_buds_dataset austin_sailor_dataset austin_sirius_dataset iamlab_cmu_pickup_insert "
    "maniskill_dataset plex_robosuite stanford_kuka_multimodal_dataset utaustin_mutex viola",
    30: "berkeley_rpt conq_hose_manipulation toto",
    50: "aloha_mobile utokyo_saytap",
}
"""The control frequencies in its table of datasets."""
_BGR = ("stanford_hydra", "utaustin_mutex", "berkeley_fanuc_manipulation")


def published_fps(dataset: str) -> float | None:
    name = dataset.removesuffix("_converted_externally_to_rlds")
    return next((rate for rate, names in _RATES_HZ.items() if name in names.split()), None)


def may_be_bgr(dataset: str, camera: str) -> bool:
    """Whether the camera was released with red and blue swapped. Some copies have been corrected."""
    return dataset.startswith(_BGR) or (dataset.startswith("berkeley_autolab_ur5") and camera == "hand_image")
