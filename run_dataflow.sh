#!/usr/bin/env bash
# Builds and pushes the worker image, or takes one, and runs `motionshards build` on Dataflow with GPUs.
set -euo pipefail

usage() {
  cat <<'END'
usage: run_dataflow.sh OPTIONS INPUT... [-- FLAGS OF motionshards build AND BEAM]

  --project ID          required
  --region NAME         required
  --output URI          required; the dataset's folder in a bucket
  --temp gs://...       required; a folder for Dataflow's own files
  --image NAME:TAG      required; the worker image
  --check               in place of INPUT: label the demo's scene on one worker, and say if each label is right
  --build               build and push that image first
  --weights             with --build: put the default weights of RAFT and CoTracker3 in it
  --zed                 read depth from SVO files; --build then makes the image with the ZED SDK
  --gpu TYPE            default nvidia-l4
  --machine TYPE        of the workers that have a GPU; default g2-standard-4
  --gpu-steps WHICH     all (default), labelling, or models; see docs/scale.md
  --threads N           episodes in progress in each of a worker's processes, one a core; default 1
  --max-workers N       default 16
  --dry-run             print the commands and run none

PYTHON names the interpreter that has motionshards; default python3.
END
}

fail() {
  printf 'run_dataflow.sh: %s\n' "$1" >&2
  exit 2
}

run() {
  if $dry_run; then
    printf '%q ' "$@"
    printf '\n'
  else
    "$@"
  fi
}

here=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)
python=${PYTHON:-python3}
project='' region='' output='' temp='' image=''
gpu=nvidia-l4 machine=g2-standard-4 gpu_steps=all threads=1 max_workers=16
build=false weights='' target=worker dry_run=false check=false
inputs=()

while (($#)); do
  case $1 in
    --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
    --project | --region | --output | --temp | --image | --gpu | --machine | --gpu-steps | --threads | --max-workers)
      [[ ${2:-} && $2 != --* ]] || fail "$1 needs a value"
      name=${1#--}
      printf -v "${name//-/_}" %s "$2"
      shift
      ;;
    --build) build=true ;;
    --check) check=true ;;
    --weights) weights='flow tracker' ;;
    --zed) target=zed ;;
    --dry-run) dry_run=true ;;
    -h | --help) usage && exit ;;
    --) shift && break ;;
    -*) fail "unknown option $1; flags of motionshards build go after --" ;;
    *://* | @*) inputs+=("$1") ;;
    *) fail "workers cannot reach the input $1; give a URI in a bucket, or @FILE listing some" ;;
  esac
  shift
done

for name in project region output temp image; do
  [[ ${!name} ]] || fail "--$name is required; see --help"
done
if $check; then
  ((${#inputs[@]} == 0)) || fail "--check renders its own input; name no INPUT"
  [[ $target != zed ]] || fail "--check has no SVO file to give the ZED SDK; leave out --zed"
  command=(demo) max_workers=1
else
  ((${#inputs[@]})) || fail "name at least one INPUT"
  command=(build "${inputs[@]}")
fi
[[ $output == *://?* && $output != file://* ]] || fail "--output $output is not in a bucket"
[[ $temp == gs://?* ]] || fail "--temp $temp must start with gs://"
[[ $threads =~ ^[1-9][0-9]*$ ]] || fail "--threads $threads is not a positive number"
[[ $max_workers =~ ^[1-9][0-9]*$ ]] || fail "--max-workers $max_workers is not a positive number"
[[ -z $weights ]] || $build || fail "--weights goes with --build"
[[ $target != zed || $gpu_steps != models ]] || fail "--zed needs a GPU for decoding; use --gpu-steps labelling"

driver=install-nvidia-driver:latest
accelerator="type:$gpu;count:1;$driver"
hint="--resource_hints=accelerator=type:$gpu;count:1;machine_type:$machine;$driver"
case $gpu_steps in
  all) flags=("--dataflow_service_options=worker_accelerator=$accelerator" "--machine_type=$machine") ;;
  labelling) flags=("$hint") ;;
  models) flags=("$hint" --experiments=shuffle_around_models) ;;
  *) fail "--gpu-steps $gpu_steps: choose all, labelling or models" ;;
esac
[[ $target != zed ]] || flags+=(--depth=zed)

if $build; then
  # Workers refuse a job from another Python or Beam, but only once they have started.
  wanted="3.11 $(sed -n 's/^apache-beam==//p' "$here/requirements-image.txt")"
  found=$("$python" -c 'import importlib.metadata as m, sys; print("%d.%d" % sys.version_info[:2], m.version("apache-beam"))') ||
    fail "$python has no apache-beam; activate the environment that has motionshards, or set PYTHON"
  [[ $found == "$wanted" ]] || fail "the image has Python and Beam $wanted, but $python has $found"
  run docker build --platform=linux/amd64 "--target=$target" "--build-arg=WEIGHTS=$weights" "--tag=$image" -- "$here"
  run docker push -- "$image"
fi

run "$python" -m beam_pipeline "${command[@]}" "--output=$output" --preset=gpu \
  --runner=DataflowRunner "--project=$project" "--region=$region" "--temp_location=$temp" \
  "--sdk_container_image=$image" --sdk_location=container --disk_size_gb=200 \
  "--max_num_workers=$max_workers" \
  "--number_of_worker_harness_threads=$threads" "${flags[@]}" "$@"
