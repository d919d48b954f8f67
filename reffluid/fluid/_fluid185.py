"""What Fluid 1.8.5 had, and where. `tests/api/apikit.py` writes this file."""

MODULES = """
paddle paddle.batch paddle.compat fluid fluid.average fluid.backward fluid.clip fluid.compiler
    fluid.contrib fluid.contrib.layers fluid.contrib.layers.rnn_impl fluid.contrib.memory_usage_calc
    fluid.core fluid.data fluid.data_feeder fluid.evaluator fluid.executor fluid.framework
    fluid.initializer fluid.input fluid.io fluid.layer_helper fluid.layers fluid.layers.control_flow
    fluid.layers.distributions fluid.layers.io fluid.layers.learning_rate_scheduler
    fluid.layers.loss fluid.layers.metric_op fluid.layers.nn fluid.layers.ops fluid.layers.rnn
    fluid.layers.sequence_lod fluid.layers.tensor fluid.layers.utils fluid.lod_tensor fluid.metrics
    fluid.nets fluid.optimizer fluid.parallel_executor fluid.param_attr fluid.profiler fluid.reader
    fluid.regularizer fluid.transpiler fluid.transpiler.memory_optimization_transpiler
    fluid.unique_name paddle.reader paddle.reader.decorator paddle.version
"""

OTHER_MODULES = """
paddle.check_import_scipy paddle.common_ops_import paddle.complex paddle.device paddle.distributed
    paddle.distribution fluid.annotations fluid.communicator fluid.contrib.decoder
    fluid.contrib.extend_optimizer fluid.contrib.layers.metric_op fluid.contrib.layers.nn
    fluid.contrib.mixed_precision fluid.contrib.model_stat fluid.contrib.op_frequence
    fluid.contrib.quantize fluid.contrib.reader fluid.contrib.slim fluid.contrib.utils
    fluid.core_avx fluid.core_noavx fluid.data_feed_desc fluid.dataloader fluid.dataset
    fluid.debugger fluid.default_scope_funcs fluid.device_worker fluid.distribute_lookup_table
    fluid.distributed fluid.dygraph fluid.dygraph_utils fluid.graphviz fluid.incubate
    fluid.install_check fluid.layer_helper_base fluid.layers.collective fluid.layers.detection
    fluid.layers.device fluid.layers.layer_function_generator fluid.layers.math_op_patch
    fluid.log_helper fluid.multiprocess_utils fluid.net_drawer fluid.op fluid.proto
    fluid.trainer_desc fluid.trainer_factory fluid.transpiler.collective fluid.transpiler.details
    fluid.transpiler.distribute_transpiler fluid.transpiler.geo_sgd_transpiler
    fluid.transpiler.ps_dispatcher fluid.wrapped_decorator paddle.incubate paddle.regularizer
    paddle.sysconfig paddle.utils
"""

# The defining module: its names `in` each module that has them, * if in its __all__.
NAMES = """
paddle: paddle in paddle paddle.reader fluid.io fluid.reader fluid.backward fluid.layers.nn
paddle.batch: batch in paddle paddle.batch* fluid.io*
paddle.check_import_scipy: check_import_scipy in paddle
paddle.common_ops_import: common_ops_import in paddle
paddle.compat: compat in paddle
paddle.compat: floor_division get_exception_message round to_bytes to_text in paddle.compat*
paddle.compat: cpt in fluid.io fluid.backward fluid.compiler fluid.executor fluid.framework
    fluid.optimizer paddle.reader.decorator fluid.layers.control_flow
paddle.complex: complex in paddle
paddle.dataset: dataset in paddle
paddle.distributed: distributed in paddle
fluid: fluid in paddle
fluid.annotations: annotations in fluid
fluid.average: average in fluid
fluid.average: WeightedAverage in fluid.average*
fluid.backward: backward in fluid*
fluid.backward: gradients in fluid* fluid.backward*
fluid.backward: ProgramStats calc_gradient serialize_op_decs in fluid.backward
fluid.backward: append_backward in fluid.backward* fluid.optimizer
fluid.clip: clip in fluid*
fluid.clip: BaseErrorClipAttr ClipByGlobalNorm ClipByNorm ClipByValue in fluid.clip
fluid.clip: GradientClipBase append_gradient_clip_ops error_clip_callback in fluid.clip
    fluid.optimizer
fluid.clip: ErrorClipByValue GradientClipByGlobalNorm GradientClipByValue set_gradient_clip in
    fluid.clip*
fluid.clip: GradientClipByNorm in fluid.clip* fluid.optimizer
fluid.compiler: compiler in fluid fluid.executor fluid.parallel_executor
fluid.compiler: CompiledProgram in fluid* fluid.io fluid.compiler*
fluid.contrib: contrib in fluid*
fluid.contrib.decoder: decoder in fluid.contrib
fluid.contrib.decoder.beam_search_decoder: BeamSearchDecoder InitState StateCell TrainingDecoder in
    fluid.contrib*
fluid.contrib.extend_optimizer: extend_optimizer in fluid.contrib
fluid.contrib.extend_optimizer.extend_optimizer_with_weight_decay:
    extend_with_decoupled_weight_decay in fluid.contrib*
fluid.contrib.layers: layers in fluid.contrib
fluid.contrib.layers.metric_op: ctr_metric_bundle in fluid.contrib* fluid.contrib.layers*
fluid.contrib.layers.metric_op: metric_op in fluid.contrib.layers
fluid.contrib.layers.nn: fused_elemwise_activation fused_embedding_seq_pool match_matrix_tensor
    multiclass_nms2 partial_concat partial_sum rank_attention search_pyramid_hash
    sequence_topk_avg_pooling shuffle_batch tdm_child tdm_sampler tree_conv var_conv_2d in
    fluid.contrib* fluid.contrib.layers*
fluid.contrib.layers.nn: nn in fluid.contrib.layers
fluid.contrib.layers.rnn_impl: BasicGRUUnit BasicLSTMUnit basic_gru basic_lstm in fluid.contrib*
    fluid.contrib.layers* fluid.contrib.layers.rnn_impl*
fluid.contrib.layers.rnn_impl: rnn_impl in fluid.contrib.layers
fluid.contrib.memory_usage_calc: memory_usage_calc in fluid.contrib
fluid.contrib.memory_usage_calc: memory_usage in fluid.contrib* fluid.contrib.memory_usage_calc*
fluid.contrib.mixed_precision: mixed_precision in fluid.contrib*
fluid.contrib.mixed_precision.decorator: decorate in fluid.contrib
fluid.contrib.mixed_precision.fp16_lists: AutoMixedPrecisionLists in fluid.contrib
fluid.contrib.model_stat: model_stat summary in fluid.contrib
fluid.contrib.op_frequence: op_frequence in fluid.contrib
fluid.contrib.op_frequence: op_freq_statistic in fluid.contrib*
fluid.contrib.quantize: quantize in fluid.contrib
fluid.contrib.quantize.quantize_transpiler: QuantizeTranspiler in fluid.contrib*
fluid.contrib.reader: reader in fluid.contrib
fluid.contrib.reader.distributed_reader: distributed_batch_reader in fluid.contrib*
fluid.contrib.slim: slim in fluid.contrib
fluid.contrib.slim.core.compressor: Compressor in fluid.contrib*
fluid.contrib.utils: utils in fluid.contrib
fluid.contrib.utils.hdfs_utils: HDFSClient multi_download multi_upload in fluid.contrib*
fluid.contrib.utils.lookup_table_utils: convert_dist_to_sparse_program
    load_persistables_for_increment load_persistables_for_inference in fluid.contrib*
fluid.core: avx_supported get_dso_path get_glibc_ver less_than_ver load_dso pre_load
    run_shell_command in fluid.core
fluid.core_avx: core_avx in fluid
fluid.core_avx: core in fluid fluid.io fluid.clip fluid.data fluid.layers fluid.reader
    fluid.backward fluid.compiler fluid.executor fluid.profiler fluid.framework fluid.layers.io
    fluid.layers.nn fluid.optimizer fluid.layers.ops fluid.layers.rnn fluid.lod_tensor
    fluid.data_feeder fluid.initializer fluid.layers.loss fluid.regularizer fluid.layer_helper
    fluid.layers.tensor fluid.layers.metric_op fluid.parallel_executor fluid.layers.control_flow
    fluid.contrib.memory_usage_calc
fluid.core_avx: Tensor in fluid*
fluid.core_avx: BuildStrategy ExecutionStrategy in fluid* fluid.compiler* fluid.parallel_executor
fluid.core_avx: CPUPlace CUDAPinnedPlace CUDAPlace LoDTensor LoDTensorArray Scope in fluid*
    fluid.core
fluid.core_avx: InferAnalysisConfig InferNativeConfig in fluid.compiler fluid.executor
fluid.core_avx: AnalysisConfig AnalysisPredictor AttrType BackwardStrategy BlockDesc BoxPS
    CpuPassStrategy Dataset DeviceContext DistCommunicator EOFException EnforceNotMet
    EventSortingKey Executor ExecutorPrepareContext FetchList FetchUnmergedList Fleet
    GlobalVarGetterSetterRegistry Gloo GpuPassStrategy Graph IterableDatasetWrapper Layer
    LoDTensorBlockingQueue LodRankTable MkldnnQuantizerConfig MultiDeviceFeedReader NativeConfig
    NativePaddlePredictor Node OpDesc Operator OrderedMultiDeviceFeedReader
    OrderedMultiDeviceLoDTensorBlockingQueue PaddleBuf PaddleDType PaddlePassBuilder PaddlePlace
    PaddlePredictor PaddleTensor ParallelExecutor ParallelStrategy Pass PassBuilder PassStrategy
    Place ProfilerState ProgramDesc ProgramDescTracer Reader SelectedRows Tensor Tracer TracerOption
    TrainerBase VarBase Variable ZeroCopyTensor in fluid.core
fluid.core_avx: VarDesc in fluid.core fluid.initializer fluid.layers.tensor
    fluid.layers.sequence_lod
fluid.data: data in fluid* fluid.data*
fluid.data_feed_desc: data_feed_desc in fluid
fluid.data_feed_desc: DataFeedDesc in fluid*
fluid.data_feeder: data_feeder in fluid
fluid.data_feeder: DataFeeder in fluid* fluid.reader fluid.layers.io fluid.data_feeder*
fluid.data_feeder: check_type in fluid.data fluid.backward fluid.layers.io fluid.layers.nn
    fluid.layers.ops fluid.layers.rnn fluid.param_attr fluid.data_feeder fluid.initializer
    fluid.layers.loss fluid.layers.utils fluid.layers.tensor fluid.parallel_executor
    fluid.layers.control_flow fluid.layers.sequence_lod fluid.layers.distributions
    fluid.layers.learning_rate_scheduler
fluid.data_feeder: check_dtype in fluid.data fluid.input fluid.layers.io fluid.layers.nn
    fluid.layers.ops fluid.layers.rnn fluid.data_feeder fluid.initializer fluid.layers.utils
    fluid.layers.tensor fluid.layers.control_flow fluid.layers.sequence_lod
    fluid.layers.distributions
fluid.data_feeder: DataToLoDTensorConverter in fluid.lod_tensor fluid.data_feeder
fluid.data_feeder: convert_dtype in fluid.nets fluid.executor fluid.layers.nn fluid.layers.ops
    fluid.layers.rnn fluid.data_feeder fluid.layers.utils fluid.layers.tensor
    fluid.layers.control_flow fluid.layers.distributions
fluid.data_feeder: check_variable_and_dtype in fluid.nets fluid.input fluid.layers.nn
    fluid.layers.ops fluid.layers.rnn fluid.data_feeder fluid.initializer fluid.layers.loss
    fluid.layers.utils fluid.layers.tensor fluid.layers.metric_op fluid.layers.control_flow
    fluid.layers.sequence_lod fluid.layers.distributions fluid.layers.learning_rate_scheduler
fluid.data_feeder: BatchedTensorProvider in fluid.reader fluid.data_feeder
fluid.dataloader: dataloader in fluid fluid.io
fluid.dataloader.batch_sampler: BatchSampler in fluid.io fluid.reader
fluid.dataloader.dataloader_iter: default_collate_fn in fluid.io* fluid.reader*
fluid.dataloader.dataset: Dataset in fluid.io fluid.reader
fluid.dataset: DatasetFactory QueueDataset dataset in fluid
fluid.dataset: InMemoryDataset in fluid fluid.reader
fluid.dataset: DatasetBase in fluid.reader
fluid.device_worker: device_worker in fluid
fluid.distribute_lookup_table: distribute_lookup_table in fluid
fluid.distribute_lookup_table: find_distributed_lookup_table in fluid.optimizer
fluid.dygraph: dygraph in fluid*
fluid.dygraph.base: disable_dygraph disable_imperative enable_dygraph enable_imperative in fluid*
fluid.dygraph.base: imperative_base in fluid.clip fluid.optimizer
fluid.dygraph.base: no_grad in fluid.optimizer
fluid.dygraph.checkpoint: load_dygraph save_dygraph in fluid
fluid.dygraph.layer_object_helper: LayerObjectHelper in fluid.contrib.layers.rnn_impl
fluid.dygraph.layers: Layer in fluid fluid.contrib.layers.rnn_impl
fluid.dygraph.learning_rate_scheduler: imperate_lr in fluid.layers.learning_rate_scheduler
fluid.dygraph.learning_rate_scheduler: LearningRateDecay in fluid.optimizer
fluid.dygraph.nn: BCELoss BatchNorm BilinearTensorProduct Conv2D Conv2DTranspose Conv3D
    Conv3DTranspose Dropout Embedding GRUUnit GroupNorm InstanceNorm L1Loss LayerNorm Linear MSELoss
    NCE NLLLoss PRelu Pool2D SpectralNorm TreeConv in fluid
fluid.dygraph.varbase_patch_methods: monkey_patch_varbase in fluid
fluid.dygraph_utils: dygraph_utils in fluid fluid.layers.nn
fluid.evaluator: evaluator in fluid
fluid.evaluator: ChunkEvaluator DetectionMAP EditDistance in fluid.evaluator*
fluid.evaluator: Evaluator in fluid.io fluid.evaluator
fluid.executor: executor in fluid fluid.parallel_executor
fluid.executor: scope_guard in fluid* fluid.executor*
fluid.executor: Executor in fluid* fluid.io fluid.executor*
fluid.executor: global_scope in fluid* fluid.io fluid.reader fluid.executor* fluid.layers.io
fluid.executor: FetchHandler as_numpy check_feed_shape_type dimension_is_compatible_with
    dtype_is_compatible_with has_feed_operators has_fetch_operators in fluid.executor
fluid.framework: framework in fluid fluid.clip fluid.backward fluid.compiler fluid.optimizer
    fluid.initializer fluid.regularizer fluid.parallel_executor
fluid.framework: name_scope in fluid* fluid.clip fluid.optimizer fluid.framework*
    fluid.layers.learning_rate_scheduler
fluid.framework: cuda_places in fluid* fluid.compiler fluid.framework*
fluid.framework: ComplexVariable cuda_pinned_places get_flags is_compiled_with_cuda load_op_library
    require_version set_flags in fluid* fluid.framework*
fluid.framework: in_dygraph_mode in fluid* fluid.input fluid.reader fluid.layers.nn fluid.framework*
    fluid.layers.rnn fluid.data_feeder fluid.initializer fluid.layers.loss fluid.regularizer
    fluid.layer_helper fluid.layers.tensor fluid.layers.metric_op fluid.layers.control_flow
    fluid.layers.sequence_lod fluid.layers.learning_rate_scheduler
fluid.framework: Variable in fluid* fluid.io fluid.input fluid.layers fluid.reader fluid.metrics
    fluid.executor fluid.evaluator fluid.layers.io fluid.layers.nn fluid.optimizer fluid.framework*
    fluid.layers.ops fluid.layers.rnn fluid.data_feeder fluid.layers.loss fluid.layers.utils
    fluid.layers.tensor fluid.layers.metric_op fluid.layers.control_flow fluid.layers.sequence_lod
    fluid.contrib.memory_usage_calc fluid.layers.learning_rate_scheduler
fluid.framework: default_main_program in fluid* fluid.io fluid.reader fluid.executor fluid.layers.io
    fluid.layers.nn fluid.optimizer fluid.framework* fluid.layers.rnn fluid.data_feeder
    fluid.layers.learning_rate_scheduler
fluid.framework: default_startup_program in fluid* fluid.io fluid.reader fluid.layers.io
    fluid.optimizer fluid.framework*
fluid.framework: program_guard in fluid* fluid.io fluid.reader fluid.metrics fluid.evaluator
    fluid.layers.io fluid.optimizer fluid.framework*
fluid.framework: Program in fluid* fluid.io fluid.reader fluid.metrics fluid.executor
    fluid.evaluator fluid.layers.io fluid.optimizer fluid.framework* fluid.layers.control_flow
    fluid.contrib.memory_usage_calc
fluid.framework: device_guard in fluid* fluid.layers.nn fluid.optimizer fluid.framework*
    fluid.layers.tensor
fluid.framework: cpu_places in fluid* fluid.reader fluid.compiler fluid.framework*
fluid.framework: Operator in fluid.executor fluid.framework fluid.layers.control_flow
fluid.framework: convert_np_dtype_to_dtype_ in fluid.executor fluid.framework fluid.layers.io
    fluid.layers.nn fluid.layers.ops fluid.layers.tensor
fluid.framework: Block IrGraph IrNode IrOpNode IrVarNode NameScope ParamBase ParameterMetaClass
    VariableMetaClass generate_control_dev_var_name get_all_op_protos grad_var_name switch_device
    switch_main_program switch_startup_program in fluid.framework
fluid.framework: dtype_is_floating in fluid.framework fluid.layer_helper
fluid.framework: Parameter in fluid.io fluid.framework fluid.layer_helper
    fluid.layers.learning_rate_scheduler
fluid.framework: OpProtoHolder in fluid.layers fluid.framework fluid.layers.nn fluid.layer_helper
    fluid.layers.tensor
fluid.incubate: incubate in fluid
fluid.incubate.data_generator: data_generator in fluid
fluid.incubate.fleet: fleet in fluid
fluid.initializer: initializer in fluid*
fluid.initializer: Bilinear BilinearInitializer ConstantInitializer MSRA MSRAInitializer
    NormalInitializer TruncatedNormal TruncatedNormalInitializer Uniform UniformInitializer
    XavierInitializer in fluid.initializer*
fluid.initializer: Normal in fluid.layers.nn fluid.initializer* fluid.layers.metric_op
fluid.initializer: NumpyArrayInitializer in fluid.layers.nn fluid.layers.loss fluid.initializer*
fluid.initializer: Constant in fluid.metrics fluid.evaluator fluid.layers.nn fluid.optimizer
    fluid.param_attr fluid.layers.loss fluid.initializer* fluid.layer_helper fluid.layers.tensor
    fluid.layers.metric_op
fluid.initializer: Initializer in fluid.param_attr fluid.initializer fluid.layers.tensor
fluid.initializer: Xavier in fluid.param_attr fluid.initializer* fluid.layer_helper
fluid.input: input in fluid
fluid.input: embedding one_hot in fluid* fluid.input*
fluid.install_check: install_check in fluid*
fluid.io: load_program_state set_program_state in fluid fluid.io*
fluid.io: io in fluid*
fluid.io: load save in fluid* fluid.io*
fluid.io: append_fetch_ops get_parameter_value get_parameter_value_by_name is_belong_to_optimizer
    is_parameter is_persistable prepend_feed_ops in fluid.io
fluid.io: get_program_parameter get_program_persistable_vars load_inference_model load_params
    load_persistables load_vars save_inference_model save_params save_persistables save_vars in
    fluid.io*
fluid.layer_helper: layer_helper in fluid
fluid.layer_helper: LayerHelper in fluid.data fluid.input fluid.layers fluid.metrics fluid.evaluator
    fluid.layers.io fluid.layers.nn fluid.optimizer fluid.layers.rnn fluid.layers.loss
    fluid.layer_helper fluid.layers.utils fluid.layers.tensor fluid.layers.metric_op
    fluid.layers.control_flow fluid.layers.sequence_lod
fluid.layer_helper_base: layer_helper_base in fluid
fluid.layer_helper_base: LayerHelperBase in fluid.layer_helper
fluid.layers: layers in fluid* fluid.io fluid.clip fluid.nets fluid.metrics fluid.evaluator
    fluid.optimizer fluid.contrib.layers.rnn_impl
fluid.layers.collective: collective in fluid.layers
fluid.layers.control_flow: control_flow in fluid.layers fluid.layers.rnn fluid.layers.distributions
    fluid.layers.learning_rate_scheduler
fluid.layers.control_flow: DynamicRNN IfElse Print Switch While array_length array_read array_write
    case cond create_array greater_equal greater_than increment is_empty less_equal less_than
    not_equal reorder_lod_tensor_by_rank switch_case while_loop in fluid.layers*
    fluid.layers.control_flow*
fluid.layers.control_flow: StaticRNN in fluid.layers* fluid.layers.control_flow*
    fluid.contrib.layers.rnn_impl
fluid.layers.control_flow: equal in fluid.layers* fluid.layers.loss fluid.layers.control_flow*
fluid.layers.control_flow: BlockGuardWithCompletion ConditionalBlock ConditionalBlockGuard
    IfElseBlockGuard StaticRNNMemoryLink WhileGuard array_to_lod_tensor copy_var_to_parent_block
    lod_rank_table lod_tensor_to_array max_sequence_len merge_lod_tensor select_input select_output
    shrink_memory split_lod_tensor in fluid.layers.control_flow
fluid.layers.control_flow: BlockGuard in fluid.layers.io fluid.layers.control_flow
fluid.layers.detection: detection in fluid.layers fluid.metrics fluid.evaluator
fluid.layers.detection: anchor_generator bipartite_match box_clip box_coder box_decoder_and_assign
    collect_fpn_proposals density_prior_box detection_output distribute_fpn_proposals
    generate_mask_labels generate_proposal_labels generate_proposals iou_similarity
    locality_aware_nms matrix_nms multi_box_head multiclass_nms polygon_box_transform prior_box
    retinanet_detection_output retinanet_target_assign roi_perspective_transform rpn_target_assign
    sigmoid_focal_loss ssd_loss target_assign yolo_box yolov3_loss in fluid.layers*
fluid.layers.device: device in fluid.layers
fluid.layers.distributions: distributions in fluid.layers
fluid.layers.distributions: Categorical MultivariateNormalDiag Normal Uniform in fluid.layers*
    fluid.layers.distributions*
fluid.layers.distributions: Distribution in fluid.layers.distributions
fluid.layers.io: io in fluid.layers
fluid.layers.io: create_py_reader_by_data data load py_reader read_file in fluid.layers*
    fluid.layers.io*
fluid.layers.io: BlockGuardServ ListenAndServ Recv Send in fluid.layers.io
fluid.layers.io: double_buffer in fluid.reader fluid.layers* fluid.layers.io*
fluid.layers.io: monkey_patch_reader_methods in fluid.reader fluid.layers.io
fluid.layers.layer_function_generator: layer_function_generator in fluid.layers
fluid.layers.layer_function_generator: square in fluid.layers* fluid.layers.loss fluid.layers.ops*
fluid.layers.layer_function_generator: exp in fluid.layers* fluid.layers.nn fluid.layers.ops*
fluid.layers.layer_function_generator: abs acos asin atan ceil cos floor logsigmoid reciprocal round
    rsqrt sigmoid sin softplus softsign sqrt tanh tanh_shrink in fluid.layers* fluid.layers.ops*
fluid.layers.layer_function_generator: templatedoc in fluid.layers.io fluid.layers.nn
    fluid.layers.loss fluid.layers.tensor fluid.layers.control_flow fluid.layers.sequence_lod
fluid.layers.layer_function_generator: autodoc in fluid.layers.nn fluid.layers.control_flow
fluid.layers.layer_function_generator: generate_activation_fn generate_layer_fn in fluid.layers.ops
fluid.layers.learning_rate_scheduler: learning_rate_scheduler in fluid.layers
fluid.layers.learning_rate_scheduler: cosine_decay exponential_decay inverse_time_decay
    linear_lr_warmup natural_exp_decay noam_decay piecewise_decay polynomial_decay in fluid.layers*
    fluid.layers.learning_rate_scheduler*
fluid.layers.loss: loss in fluid.layers
fluid.layers.loss: bpr_loss center_loss cross_entropy edit_distance hsigmoid huber_loss kldiv_loss
    margin_rank_loss mse_loss nce npair_loss rank_loss sampled_softmax_with_cross_entropy
    sigmoid_cross_entropy_with_logits softmax_with_cross_entropy square_error_cost
    teacher_student_sigmoid_loss warpctc in fluid.layers* fluid.layers.loss*
fluid.layers.loss: cross_entropy2 in fluid.layers.loss
fluid.layers.math_op_patch: monkey_patch_variable in fluid fluid.layers
fluid.layers.math_op_patch: math_op_patch in fluid.layers
fluid.layers.metric_op: metric_op in fluid.layers
fluid.layers.metric_op: accuracy auc in fluid.layers* fluid.layers.metric_op*
fluid.layers.nn: nn in fluid.layers fluid.layers.rnn fluid.layers.loss fluid.layers.metric_op
    fluid.layers.distributions fluid.layers.learning_rate_scheduler
fluid.layers.nn: adaptive_pool2d adaptive_pool3d add_position_encoding addcmul addmm affine_channel
    affine_grid allclose autoincreased_step_counter batch_norm bilinear_tensor_product bmm brelu
    chunk_eval clamp clip clip_by_norm continuous_value_model conv2d conv2d_transpose conv3d
    conv3d_transpose cos_sim crf_decoding crop crop_tensor cross ctc_greedy_decoder data_norm
    deformable_conv deformable_roi_pooling diag_embed dice_loss dist dot dropout elementwise_add
    elementwise_div elementwise_equal elementwise_floordiv elementwise_max elementwise_min
    elementwise_mod elementwise_mul elementwise_pow elementwise_sub elu embedding expand expand_as
    fc filter_by_instag flatten flip fsp_matrix gather gather_nd gather_tree gaussian_random
    gaussian_random_batch_size_like get_tensor_from_selected_rows grid_sampler group_norm
    hard_sigmoid hard_swish hash im2sequence image_resize image_resize_short index_sample
    index_select inplace_abn instance_norm interpolate l2_normalize label_smooth layer_norm
    leaky_relu linear_chain_crf lod_append lod_reset log log1p log_loss log_softmax logical_xor
    logsumexp lrn matmul maxout mean mean_iou merge_selected_rows meshgrid mish mul multiplex
    nonzero one_hot pad pad2d pad_constant_like pixel_shuffle pool2d pool3d pow prelu prroi_pool
    psroi_pool py_func randint randn random_crop randperm rank reduce_all reduce_any reduce_max
    reduce_mean reduce_min reduce_prod reduce_sum relu relu6 reshape resize_bilinear resize_nearest
    resize_trilinear roi_align roi_pool roll row_conv sampling_id scale scatter scatter_nd
    scatter_nd_add selu shape shard_index shuffle_channel sign similarity_focus size slice smooth_l1
    soft_relu softmax space_to_depth spectral_norm split squeeze stack stanh strided_slice sum swish
    t temporal_shift topk transpose unfold uniform_random uniform_random_batch_size_like unique
    unique_with_counts unsqueeze unstack where in fluid.layers* fluid.layers.nn*
fluid.layers.nn: logical_and logical_not logical_or in fluid.layers* fluid.layers.nn*
    fluid.layers.control_flow
fluid.layers.nn: PyFuncRegistry func in fluid.layers.nn
fluid.layers.ops: ops in fluid.layers fluid.optimizer fluid.layers.distributions
    fluid.layers.learning_rate_scheduler
fluid.layers.ops: cumsum erf gelu hard_shrink softshrink thresholded_relu in fluid.layers*
    fluid.layers.ops*
fluid.layers.rnn: BasicDecoder BeamSearchDecoder DecodeHelper Decoder GRUCell GreedyEmbeddingHelper
    LSTMCell RNNCell SampleEmbeddingHelper TrainingHelper beam_search beam_search_decode
    dynamic_decode dynamic_gru dynamic_lstm dynamic_lstmp gru_unit lstm lstm_unit rnn in
    fluid.layers* fluid.layers.rnn*
fluid.layers.sequence_lod: sequence_lod in fluid.layers fluid.layers.rnn
fluid.layers.sequence_lod: sequence_concat sequence_conv sequence_enumerate sequence_expand
    sequence_expand_as sequence_first_step sequence_last_step sequence_mask sequence_pad
    sequence_pool sequence_reshape sequence_reverse sequence_scatter sequence_slice sequence_softmax
    sequence_unpad in fluid.layers* fluid.layers.sequence_lod*
fluid.layers.tensor: tensor in fluid.layers fluid.optimizer fluid.layers.rnn
    fluid.layers.distributions fluid.layers.learning_rate_scheduler
fluid.layers.tensor: concat tensor_array_to_tensor zeros in fluid.layers* fluid.layers.nn
    fluid.layers.tensor*
fluid.layers.tensor: assign cast fill_constant in fluid.layers* fluid.layers.nn fluid.layers.tensor*
    fluid.layers.control_flow
fluid.layers.tensor: arange argmax argmin argsort create_global_var create_parameter create_tensor
    diag eye fill_constant_batch_size_like full full_like has_inf has_nan isfinite kron linspace
    ones ones_like range reverse sums trace tril triu zeros_like in fluid.layers*
    fluid.layers.tensor*
fluid.layers.tensor: load_combine save save_combine in fluid.layers.tensor
fluid.layers.utils: utils in fluid.layers fluid.layers.nn fluid.layers.rnn fluid.layers.tensor
fluid.layers.utils: convert_to_list flatten is_sequence pack_sequence_as in fluid.layers.rnn
    fluid.layers.utils
fluid.layers.utils: assert_same_structure copy_mutable_vars hold_mutable_vars map_structure in
    fluid.layers.rnn fluid.layers.utils fluid.layers.control_flow
fluid.lod_tensor: lod_tensor in fluid
fluid.lod_tensor: create_lod_tensor create_random_int_lodtensor in fluid* fluid.lod_tensor*
fluid.log_helper: log_helper in fluid fluid.backward
fluid.log_helper: get_logger in fluid.io
fluid.metrics: metrics in fluid
fluid.metrics: Accuracy Auc ChunkEvaluator CompositeMetric DetectionMAP EditDistance MetricBase
    Precision Recall in fluid.metrics*
fluid.multiprocess_utils: multiprocess_utils in fluid
fluid.multiprocess_utils: CleanupFuncRegistrar in fluid.reader
fluid.nets: nets in fluid*
fluid.nets: glu img_conv_group scaled_dot_product_attention sequence_conv_pool simple_img_conv_pool
    in fluid.nets*
fluid.optimizer: optimizer in fluid*
fluid.optimizer: Lamb Optimizer RMSProp in fluid.optimizer
fluid.optimizer: Adadelta AdadeltaOptimizer Adagrad AdagradOptimizer Adam AdamOptimizer Adamax
    AdamaxOptimizer DGCMomentumOptimizer DecayedAdagrad DecayedAdagradOptimizer Dpsgd DpsgdOptimizer
    ExponentialMovingAverage Ftrl FtrlOptimizer LambOptimizer LarsMomentum LarsMomentumOptimizer
    LookaheadOptimizer ModelAverage Momentum MomentumOptimizer PipelineOptimizer RMSPropOptimizer
    RecomputeOptimizer SGD SGDOptimizer in fluid.optimizer*
fluid.parallel_executor: parallel_executor in fluid
fluid.parallel_executor: ParallelExecutor in fluid* fluid.parallel_executor*
fluid.param_attr: param_attr in fluid
fluid.param_attr: ParamAttr in fluid* fluid.layers.nn fluid.layers.rnn fluid.layers.loss
    fluid.param_attr* fluid.layer_helper fluid.layers.tensor fluid.layers.metric_op
fluid.param_attr: WeightNormParamAttr in fluid* fluid.param_attr*
fluid.profiler: profiler in fluid*
fluid.profiler: cuda_profiler profiler reset_profiler start_profiler stop_profiler in
    fluid.profiler*
fluid.proto: proto in fluid
fluid.proto.framework_pb2: framework_pb2 in fluid.backward fluid.framework
fluid.reader: reader in fluid fluid.io
fluid.reader: DataLoader PyReader in fluid.io* fluid.reader*
fluid.reader: DataLoaderBase DatasetLoader DygraphGeneratorLoader GeneratorLoader
    keep_data_loader_order in fluid.reader
fluid.regularizer: regularizer in fluid*
fluid.regularizer: append_regularization_ops in fluid.optimizer fluid.regularizer
fluid.regularizer: WeightDecayRegularizer in fluid.param_attr fluid.regularizer
fluid.regularizer: L1Decay L1DecayRegularizer L2Decay L2DecayRegularizer in fluid.regularizer*
fluid.trainer_desc: trainer_desc in fluid
fluid.trainer_factory: trainer_factory in fluid
fluid.trainer_factory: FetchHandlerMonitor TrainerFactory in fluid.executor
fluid.transpiler: transpiler in fluid*
fluid.transpiler.collective: collective in fluid.transpiler
fluid.transpiler.details: details in fluid.transpiler
fluid.transpiler.distribute_transpiler: DistributeTranspiler DistributeTranspilerConfig in fluid*
    fluid.transpiler*
fluid.transpiler.distribute_transpiler: DistributedMode in fluid.layers.io
fluid.transpiler.distribute_transpiler: distribute_transpiler in fluid.transpiler
fluid.transpiler.memory_optimization_transpiler: memory_optimize release_memory in fluid*
    fluid.transpiler* fluid.transpiler.memory_optimization_transpiler
fluid.transpiler.memory_optimization_transpiler: memory_optimization_transpiler in fluid.transpiler
fluid.transpiler.ps_dispatcher: ps_dispatcher in fluid.transpiler
fluid.transpiler.ps_dispatcher: HashName RoundRobin in fluid.transpiler*
fluid.unique_name: unique_name in fluid* fluid.io fluid.layers fluid.metrics fluid.backward
    fluid.evaluator fluid.framework fluid.layers.nn fluid.optimizer fluid.initializer
    fluid.layer_helper fluid.layers.control_flow fluid.contrib.layers.rnn_impl
    fluid.layers.learning_rate_scheduler
fluid.unique_name: unique_name in fluid.layers.io
fluid.unique_name: data_loader_unique_name_generator in fluid.reader
fluid.unique_name: UniqueNameGenerator in fluid.reader fluid.unique_name
fluid.unique_name: DygraphParameterNameChecker dygraph_parameter_name_checker
    generate_with_ignorable_key generator in fluid.unique_name
fluid.unique_name: generate guard switch in fluid.unique_name*
fluid.wrapped_decorator: wrapped_decorator in fluid
fluid.wrapped_decorator: wrap_decorator in fluid.framework
paddle.incubate: incubate in paddle
paddle.incubate.hapi: hapi in paddle
paddle.reader: reader in paddle
paddle.reader.decorator: decorator in paddle.reader
paddle.reader.decorator: ComposeNotAligned buffered cache chain compose firstn map_readers
    multiprocess_reader shuffle xmap_readers in paddle.reader* fluid.io* paddle.reader.decorator*
paddle.reader.decorator: XmapEndSignal in paddle.reader.decorator
paddle.sysconfig: sysconfig in paddle
paddle.version: version in paddle
paddle.version: fluid_version in fluid.framework
paddle.version: mkl show in paddle.version
"""
